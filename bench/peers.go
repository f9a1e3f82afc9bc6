package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A contestant is a system that has not been started.
type contestant struct {
	name  string
	start func(ctx context.Context, model string) (system, error)
}

func (b *bench) dshfs() contestant { return contestant{"dshfs", b.startDshfs} }

// peer is a server of OpenAI's chat API.
type peer struct {
	url  string
	stop func() error
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

func startPeer(ctx context.Context, command func(port string) *exec.Cmd) (*peer, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	p, cmd := &peer{url: "http://127.0.0.1:" + port}, command(port)
	if p.stop, err = launch(ctx, cmd, p.healthy); err != nil {
		return nil, err
	}
	return p, nil
}

// healthy is false while llama-server loads its model. Ollama has no such page.
func (p *peer) healthy() bool {
	response, err := http.Get(p.url + "/health")
	return err == nil && response.Body.Close() == nil && response.StatusCode != http.StatusServiceUnavailable
}

func (b *bench) llamaServer(flags string) contestant {
	name := "llama-server, default"
	if flags != "" {
		name = "llama-server `" + flags + "`"
	}
	return contestant{name, func(ctx context.Context, model string) (system, error) {
		program, err := b.installer.Server(ctx)
		if err != nil {
			return nil, err
		}
		threads := strconv.Itoa(b.prose.tokenizer.Info().Threads)
		return startPeer(ctx, func(port string) *exec.Cmd {
			return exec.Command(program, append([]string{"-m", model, "-t", threads, "--offline", "--host", "127.0.0.1", "--port", port}, strings.Fields(flags)...)...)
		})
	}}
}

func (b *bench) ollama() contestant {
	return contestant{"Ollama, default", func(ctx context.Context, model string) (system, error) {
		var env []string
		p, err := startPeer(ctx, func(port string) *exec.Cmd {
			env = append(os.Environ(), "HOME="+b.scratch, "OLLAMA_HOST=127.0.0.1:"+port, "OLLAMA_NO_CLOUD=1")
			cmd := exec.Command("ollama", "serve")
			cmd.Env = env
			return cmd
		})
		if err != nil {
			return nil, err
		}
		modelfile := filepath.Join(b.scratch, "Modelfile")
		create := exec.CommandContext(ctx, "ollama", "create", "bench", "-f", modelfile)
		create.Env = env
		if err = os.WriteFile(modelfile, []byte("FROM "+model+"\n"), 0o600); err == nil {
			err = create.Run()
		}
		if err != nil {
			return nil, errors.Join(err, p.close())
		}
		return p, nil
	}}
}

func (p *peer) close() error { return p.stop() }

type message struct {
	Role    string     `json:"role"`
	Content string     `json:"content"`
	Calls   []toolCall `json:"tool_calls,omitempty"`
	CallID  string     `json:"tool_call_id,omitempty"`
}

type toolCall struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

func (p persona) request(messages []message) map[string]any {
	return map[string]any{
		"model": "bench", "messages": messages, "stream": true, "max_tokens": p.maxTokens, "ignore_eos": true,
		"temperature": p.temperature(), "top_p": topP, "top_k": topK, "min_p": 0, "seed": 1,
	}
}

func (p *peer) newAgent(who persona) (asker, error) {
	history := append([]message{{Role: "system", Content: who.system}}, who.past...)
	return func(ctx context.Context, prompt string, firstByte func()) (string, error) {
		messages := slices.Concat(history, []message{{Role: "user", Content: prompt}})
		if who.toolbox != nil {
			return who.toolbox.loop(ctx, p, who, messages)
		}
		answer := &watchedText{first: firstByte}
		_, err := p.stream(ctx, answer, who.request(messages))
		if !who.forgetful {
			history = slices.Concat(messages, []message{{Role: "assistant", Content: answer.text.String()}})
		}
		return answer.text.String(), err
	}, nil
}

func (p *peer) stream(ctx context.Context, answer io.Writer, body map[string]any) (calls []toolCall, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url+"/v1/chat/completions", bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Close = true // llama-server drops idle connections just as they are used again
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	for lines.Scan() {
		var chunk struct {
			Choices []struct{ Delta message }
			Error   any
		}
		if json.Unmarshal(bytes.TrimPrefix(lines.Bytes(), []byte("data: ")), &chunk) == nil && len(chunk.Choices) > 0 {
			_, _ = answer.Write([]byte(chunk.Choices[0].Delta.Content))
			for _, part := range chunk.Choices[0].Delta.Calls {
				if part.Index < len(calls) {
					calls[part.Index].Function.Arguments += part.Function.Arguments
				} else {
					calls = append(calls, part)
				}
			}
		} else if chunk.Error != nil || response.StatusCode != http.StatusOK {
			return nil, fmt.Errorf("the peer says %s", lines.Text())
		}
	}
	return calls, lines.Err()
}
