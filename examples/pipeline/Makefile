# Pipes agents into each other: each NAME.txt here gets a summary, and that a headline.
# Run it with make -j DSHFS_DIR=/dsh. Only what has changed is asked again.
export DSHFS_DIR ?= /dsh
.DELETE_ON_ERROR:
.SECONDARY:

headlines.md: $(patsubst %.txt,%.headline,$(wildcard *.txt))
	sed 's/^/- /' $^ >$@

%.headline: %.summary headliner.loaded
	dshfs ask headliner <$< >$@

%.summary: %.txt summarizer.loaded
	dshfs ask summarizer <$< >$@

%.loaded: %.yaml
	cat $< >"$$DSHFS_DIR/load"
	touch $@
