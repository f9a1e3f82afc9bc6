# Local only.
# Uninstalling leaves the system as it was found.
mkdir -p checkout/{bin,scripts} root/{sbin,etc,usr/bin}
cp "$TESTDATA/../../../scripts/install.sh" checkout/scripts
echo program >checkout/bin/dshfs
export DESTDIR=$PWD/root

for types in '' $'ext4\n*'; do
	[[ -z $types ]] || echo "$types" >root/etc/filesystems
	rm -rf before && cp -a root before
	checkout/scripts/install.sh /usr >said
	checkout/scripts/install.sh /usr >/dev/null
	has 'created .*/dsh' said
	same "$(readlink root/sbin/mount.dshfs)" /usr/bin/dshfs
	same "$(sed -n '1p;$p' root/etc/filesystems)" $'dshfs\n*'
	checkout/scripts/install.sh /usr undo >/dev/null
	diff -r before root
done
