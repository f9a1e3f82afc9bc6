#!/usr/bin/env bash
# Writes the manual pages into a folder: dshfs(1) from the program's help, and one for each page of docs/.
set -euo pipefail
cd "$(dirname "$0")/.."
rm -rf "$1" && mkdir -p "$1"/man{1,7}
md2man=$(go tool -n go-md2man)

# Tables would be far wider than a terminal, so each row becomes an entry.
entries() {
	sed 's/\\|/¦/g' | awk -F ' *[|] *' '
		!/^[|]/ { rows = 0; print; next }
		++rows == 1 { for (i = 2; i < NF; i++) title[i] = $i }
		rows > 2 {
			print $2 "\n"
			for (i = 3; i < NF; i++) if ($i != "") print "> " (NF > 4 && title[i] != "" ? "*" title[i] "*: " : "") $i "\n"
		}' | sed 's/¦/|/g'
}

# page FILE NAME SECTION SUMMARY takes Markdown. Links to other pages become their names.
page() {
	{ printf '%% %s %s "" dshfs\n\n# NAME\n\n%s - %s\n\n# DESCRIPTION\n' "${2^^}" "$3" "$2" "$4" && entries; } |
		sed -E '/^!\[/d; s/\[([^]]*)\]\(([a-z]+)\.md[^)]*\)/\1 (dshfs-\2(7))/g; s/\[([^]]*)\]\(#[^)]*\)/\1/g' | "$md2man" | gzip -9n >"$1/man$3/$2.$3.gz"
}

for doc in docs/*.md; do
	tail -n +2 "$doc" | page "$1" "dshfs-$(basename "$doc" .md)" 7 "$(sed -n '1s/^# //p' "$doc")"
done

{
	echo $'\ndshfs runs language-model agents and shows them as files. Mount it, and read the README in the mount.\n\n# COMMANDS'
	bin/dshfs --help | sed -nE '/^Commands:/,$s/^  ([a-z]+( [a-z]+)?)  .*/\1/p' | while read -ra command; do
		printf '\n## %s\n\n' "${command[*]}"
		COLUMNS=70 bin/dshfs "${command[@]}" --help | grep -vE -- '^ +(-h, )?--(help|version) |^Flags:' | cat -s | sed 's/^/    /'
	done
	printf '\n# SEE ALSO\n\n'
	basename -s .md docs/*.md | sed 's/.*/dshfs-&(7)/' | paste -sd ' '
} | page "$1" dshfs 1 'language-model agents as files'
