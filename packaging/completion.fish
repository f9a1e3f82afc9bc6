complete -c dshfs -a '(COMP_LINE=(commandline -cp) dshfs)'
