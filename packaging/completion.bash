complete -o default -C dshfs dshfs
