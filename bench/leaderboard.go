package main

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dshfs/dshfs/engine/chat"
)

// The cases are those of the Berkeley Function Calling Leaderboard, which its makers publish under the Apache License 2.0.
const (
	leaderboardVersion = "2026.3.23"
	leaderboardSHA256  = "3bb6dfa5f0c68ad403c9ec50b00db2bb3b4cc9b38ab1ff33f48fe30d853d3a0a"
	casesOfEachKind    = 40
)

// In an irrelevant case no tool fits the question, so the right reply has no call.
const irrelevant = "irrelevance"

var caseKinds = []string{"simple_python", "multiple", "parallel", "parallel_multiple", irrelevant}

type leaderboardCase struct {
	ID       string
	Question [][]message
	Function []struct {
		Name, Description string
		Parameters        json.RawMessage
	}
	// Each call that is wanted has a name, and the values that are right for each parameter. "" is right if it may be left out.
	Wanted []map[string]map[string][]any `json:"ground_truth"`
}

// fetchLeaderboard returns cases from all over each kind. They take turns, so any run of them has each kind alike.
func (b *bench) fetchLeaderboard(ctx context.Context) ([]leaderboardCase, error) {
	dir := filepath.Join(b.installer.Dir, "leaderboard")
	file := filepath.Join(dir, "bfcl_eval-"+leaderboardVersion+"-py3-none-any.whl")
	if _, err := os.Stat(file); err != nil {
		pip := []string{"-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", dir, "bfcl-eval==" + leaderboardVersion}
		if said, err := exec.CommandContext(ctx, "python3", pip...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("fetching the leaderboard's cases: %w: %s", err, said)
		}
	}
	whole, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if fmt.Sprintf("%x", sha256.Sum256(whole)) != leaderboardSHA256 {
		return nil, fmt.Errorf("%s has the wrong digest; delete it", file)
	}
	wheel, err := zip.NewReader(bytes.NewReader(whole), int64(len(whole)))
	if err != nil {
		return nil, err
	}
	cases := make([]leaderboardCase, casesOfEachKind*len(caseKinds))
	for k, kind := range caseKinds {
		all, err := readKind(wheel, kind)
		if err != nil {
			return nil, err
		}
		for i := range casesOfEachKind {
			cases[i*len(caseKinds)+k] = all[i*len(all)/casesOfEachKind]
		}
	}
	return cases, nil
}

// The leaderboard changes its own names and types so for any model that is called through OpenAI's API.
var (
	jsonTypes = strings.NewReplacer(
		`"type": "dict"`, `"type": "object"`, `"type": "float"`, `"type": "number"`,
		`"type": "tuple"`, `"type": "array"`, `"type": "any"`, `"type": "string"`)
	withoutDots = strings.NewReplacer(".", "_").Replace
)

func readKind(wheel *zip.Reader, kind string) (cases []leaderboardCase, err error) {
	files := []string{"bfcl_eval/data/BFCL_v4_" + kind + ".json"}
	if kind != irrelevant {
		files = append(files, "bfcl_eval/data/possible_answer/BFCL_v4_"+kind+".json")
	}
	for _, name := range files {
		text, err := fs.ReadFile(wheel, name)
		if err != nil {
			return nil, err
		}
		for i, line := range slices.Collect(strings.Lines(jsonTypes.Replace(string(text)))) {
			if i == len(cases) {
				cases = append(cases, leaderboardCase{})
			}
			if err := json.Unmarshal([]byte(line), &cases[i]); err != nil {
				return nil, err
			}
		}
	}
	return cases, nil
}

// isRight follows the leaderboard's own rules: the calls are those that are wanted, in any order.
func (c leaderboardCase) isRight(calls []chat.Call) bool {
	left := slices.Clone(calls)
	for _, wanted := range c.Wanted {
		for name, parameters := range wanted {
			i := slices.IndexFunc(left, func(call chat.Call) bool {
				var arguments map[string]any
				return call.Name == withoutDots(name) && json.Unmarshal([]byte(call.Arguments), &arguments) == nil && fits(arguments, parameters)
			})
			if i < 0 {
				return false
			}
			left = slices.Delete(left, i, i+1)
		}
	}
	return len(left) == 0
}

func fits(arguments map[string]any, parameters map[string][]any) bool {
	for key, value := range arguments {
		if !slices.ContainsFunc(parameters[key], func(right any) bool { return isSame(value, right) }) {
			return false
		}
	}
	for key, right := range parameters {
		if _, given := arguments[key]; !given && !slices.Contains(right, "") {
			return false
		}
	}
	return true
}

var punctuation = regexp.MustCompile(`[ ,./_*^-]`)

func isSame(value, right any) bool {
	switch right := right.(type) {
	case string:
		bare := func(text string) string {
			return strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(text, "")), "'", `"`)
		}
		text, isText := value.(string)
		return isText && bare(text) == bare(right)
	case []any:
		items, isList := value.([]any)
		return isList && slices.EqualFunc(items, right, isSame)
	case map[string]any:
		members, isObject := value.(map[string]any)
		options := map[string][]any{}
		for key, values := range right {
			options[key], _ = values.([]any)
		}
		return isObject && fits(members, options)
	}
	return value == right
}
