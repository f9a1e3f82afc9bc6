#compdef dshfs
local -a found=(${(f)"$(COMP_LINE="${words[1,CURRENT]}" dshfs)"})
compadd -a found || _files
