// Ask streams an agent's answer. Usage: go run ask.go AGENT_FOLDER PROMPT
package main

import (
	"io"
	"log"
	"os"
	"path/filepath"
)

func ask(agent, prompt string, answer io.Writer) error {
	file, err := os.OpenFile(filepath.Join(agent, "prompt"), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.WriteString(prompt); err != nil {
		return err
	}
	_, err = io.Copy(answer, file)
	return err
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: ask AGENT_FOLDER PROMPT")
	}
	if err := ask(os.Args[1], os.Args[2], os.Stdout); err != nil {
		cause, _ := os.ReadFile(filepath.Join(os.Args[1], "error"))
		log.Fatalf("%v: %s", err, cause)
	}
}
