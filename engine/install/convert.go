package install

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/dshfs/dshfs/engine"
)

// convertible are the types that the converter writes itself. The first is the default.
var convertible = []string{"Q8_0", "F16", "BF16", "F32"}

// unquantized is the type from which the others are quantized. Unlike F16, it can hold any weight's range.
const unquantized = "BF16"

// A conversion makes a GGUF file from a repository's safetensors.
type conversion struct {
	repository string
	files      []hubFile
	dir        string // holds the result, and until then whatever an interrupted try has finished
}

func (c conversion) name() string { return path.Base(c.repository) }

func (c conversion) fileName(quant string) string { return c.name() + "-" + quant + ".gguf" }

func (c conversion) safetensors() string { return filepath.Join(c.dir, "safetensors") }

// makeGGUF leaves only the file of that type in the conversion's folder.
func (in *Installer) makeGGUF(ctx context.Context, c conversion, quant string) error {
	output := filepath.Join(c.dir, c.fileName(quant))
	if slices.Contains(convertible, quant) {
		if err := in.fetchAndConvert(ctx, c, quant, output); err != nil {
			return err
		}
		return os.RemoveAll(c.safetensors())
	}
	if _, ok := engine.QuantTypes[quant]; !ok {
		return fmt.Errorf("%s has no GGUF files, and %w", c.repository, whyNot(quant))
	}
	return in.quantize(ctx, c, quant, output)
}

// needsMatrix matches the types that llama.cpp makes only with an importance matrix.
var needsMatrix = regexp.MustCompile(`^(IQ1_[SM]|IQ2_(XXS|XS|S|M)|IQ3_XX?S|Q2_K_S)$`)

// whyNot explains a type that can't be made.
func whyNot(quant string) error {
	types := slices.Concat(slices.Sorted(maps.Keys(engine.QuantTypes)), convertible)
	if needsMatrix.MatchString(quant) {
		return fmt.Errorf("%s can't be made without an importance matrix; choose from %s", quant, strings.Join(types, ", "))
	}
	nearest := slices.MinFunc(types, func(a, b string) int {
		return levenshtein.ComputeDistance(quant, a) - levenshtein.ComputeDistance(quant, b)
	})
	return fmt.Errorf("there is no type %s; did you mean %s? (one of: %s)", quant, nearest, strings.Join(types, ", "))
}

func (in *Installer) quantize(ctx context.Context, c conversion, quant, output string) error {
	library, err := in.Library(ctx) // This comes first, so that its failure wastes no download.
	if err != nil {
		return err
	}
	intermediate := filepath.Join(c.dir, "unquantized")
	input, err := in.unquantizedFile(ctx, c, intermediate)
	if err != nil {
		return err
	}
	// The safetensors go now, so that the disk never holds three copies. An old
	// output goes too, since the quantizer of a killed dshfs may still be writing to it.
	if err := errors.Join(os.RemoveAll(c.safetensors()), os.RemoveAll(output)); err != nil {
		return err
	}
	in.say("quantizing to %s; this takes about a minute for each billion weights on two cores", quant)
	q := engine.Quantization{Library: library, Input: input, Output: output, Type: engine.QuantTypes[quant]}
	if err := engine.Quantize(ctx, q); err != nil {
		return fmt.Errorf("quantizing %s: %w; see that the disk has room, or delete that file to start over",
			input, err)
	}
	return os.RemoveAll(intermediate)
}

// unquantizedFile returns the model in 16 bits: the one in the cache, or else the intermediate file.
func (in *Installer) unquantizedFile(ctx context.Context, c conversion, intermediate string) (string, error) {
	cached := filepath.Join(in.modelDir(c.repository+":"+unquantized), c.fileName(unquantized))
	if exists(cached) {
		return cached, nil
	}
	if exists(intermediate) {
		return intermediate, nil
	}
	if err := in.fetchAndConvert(ctx, c, unquantized, intermediate+".part"); err != nil {
		return "", err
	}
	return intermediate, os.Rename(intermediate+".part", intermediate)
}

func (in *Installer) fetchAndConvert(ctx context.Context, c conversion, quant, output string) error {
	if err := in.fetchAll(ctx, c.repository, c.files, c.safetensors()); err != nil {
		return err
	}
	return in.convert(ctx, c.safetensors(), c.name(), quant, output)
}

// convert turns a folder of safetensors into a GGUF file with llama.cpp's converter.
func (in *Installer) convert(ctx context.Context, folder, name, quant, output string) error {
	source, err := in.Source(ctx)
	if err != nil {
		return err
	}
	env := filepath.Join(in.Dir, "converter", engine.Version)
	python, installed := filepath.Join(env, "bin", "python"), filepath.Join(env, "installed")
	if err := in.produce(installed, func() error {
		if err := need("converting a model", map[string]string{"python3": "python3-venv"}); err != nil {
			return err
		}
		in.say("installing the converter and PyTorch in %s; this takes some minutes and up to 5 GB, once", env)
		if err := in.run(ctx, env, []string{"python3", "-m", "venv", "."}, []string{
			python, "-m", "pip", "install", "--no-compile", "--no-cache-dir", "--retries", "1",
			"-r", filepath.Join(source, "requirements", "requirements-convert_hf_to_gguf.txt"),
		}); err != nil {
			return err
		}
		return os.WriteFile(installed, nil, 0o644)
	}); err != nil {
		return err
	}
	in.say("converting to %s", quant)
	err = in.run(ctx, folder, []string{
		python, filepath.Join(source, "convert_hf_to_gguf.py"), ".",
		"--model-name", name, "--outtype", strings.ToLower(quant), "--outfile", output,
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("llama.cpp can't convert this model; look for a repository that has it as GGUF\n%w", err)
	}
	return nil
}
