package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dshfs/dshfs/config"
	"github.com/dshfs/dshfs/fs/fuse"
	"github.com/dshfs/dshfs/gate/files"
	"github.com/dshfs/dshfs/gate/sandbox"
	"github.com/dshfs/dshfs/store"
)

const apt = "sudo apt-get install "

func lacks(program string) bool {
	_, err := exec.LookPath(program)
	return err != nil
}

// quoted makes a path one word of a shell's command.
func quoted(path string) string { return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'" }

func (*Patient) fuse(context.Context) finding {
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	switch _ = device.Close(); {
	case errors.Is(err, os.ErrNotExist):
		return wrong("there is no /dev/fuse, so only dshfs serve works", "sudo modprobe fuse  # in Docker: --device /dev/fuse --cap-add SYS_ADMIN")
	case err != nil:
		return wrong(err, "sudo chmod 666 /dev/fuse")
	case os.Geteuid() != 0 && lacks("fusermount3"):
		return wrong("there is no fusermount3", apt+"fuse3")
	}
	return found("/dev/fuse opens")
}

func (*Patient) mounts(context.Context) finding {
	dirs, _ := files.Mounts()
	for _, dir := range dirs {
		dead := make(chan bool, 1)
		go func() { dead <- fuse.IsDead(dir) }()
		select {
		case <-time.After(10 * time.Second):
			return wrong("the daemon of "+dir+" doesn't answer", "sudo umount -f "+quoted(dir))
		case isDead := <-dead:
			if isDead {
				return wrong("the daemon of "+dir+" has died", "fusermount3 -u "+quoted(dir)+"  # or mount there again")
			}
		}
	}
	if dirs == nil {
		return found("none")
	}
	return found("%s", strings.Join(dirs, ", "))
}

func (p *Patient) state(context.Context) finding {
	const littleRoom = 1 << 30
	dir, disk := p.State, unix.Statfs_t{}
	for unix.Statfs(dir, &disk) != nil && dir != "/" { // it is made at the first mount
		dir = filepath.Dir(dir)
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return wrong(fmt.Sprint(dir, ": ", err), "dshfs mount DIR --state FOLDER_OF_YOURS")
	}
	if err := store.Inspect(p.State); err != nil {
		return wrong(err, "dshfs mount DIR --state BACKUP")
	}
	free := int64(disk.Bavail) * disk.Bsize
	f := found("%s, with %.1f GB free", p.State, float64(free)/1e9)
	if free < littleRoom {
		f.remedy, f.extra = "dshfs mount DIR --swap-disk-mb 0  # or make room", true
	}
	return f
}

func (p *Patient) configuration(context.Context) finding {
	path, edit := config.Path(p.ConfigFile), "$EDITOR "+quoted(config.Path(p.ConfigFile))
	file, err := config.Load(p.ConfigFile)
	if p.config.File, p.config.Engine.Model = file, p.Model; err != nil {
		p.config.File = &config.File{}
		return wrong(err, edit)
	}
	info, err := os.Stat(path)
	if err != nil {
		return found("none, and none is needed; it would be %s", path)
	}
	for name, server := range file.MCPServers {
		if !server.Disabled && server.Command != "" && server.Dir == "" && lacks(server.Command) {
			return wrong(fmt.Sprintf("the MCP server %q needs %s, which is not on the PATH", name, server.Command), edit)
		}
	}
	if len(file.Secrets) > 0 && info.Mode()&0o004 != 0 {
		return wrong(path+" has secrets, and anyone may read it", "chmod o= "+quoted(path))
	}
	if len(file.Users) > 0 && !fuse.MayAdmitOthers() {
		return wrong("it admits other users, whom FUSE would keep out", "echo user_allow_other | sudo tee -a /etc/fuse.conf")
	}
	return found("%s: %d models, %d MCP servers, %d users", path, len(file.Models), len(file.MCPServers), len(file.Users))
}

func (*Patient) sandbox(context.Context) finding {
	switch err := new(sandbox.Sandbox).Check(); {
	case err == nil:
		return found("bubblewrap runs commands")
	case lacks("bwrap"):
		return wrong("there is no bubblewrap, so agents can run no commands", apt+"bubblewrap")
	default:
		return wrong(err, "bwrap --unshare-all --ro-bind / / true  # shows the cause; on Ubuntu: "+apt+"apparmor-profiles, and enable its bwrap-userns-restrict")
	}
}

func (*Patient) learning(context.Context) finding {
	switch {
	case lacks("git"):
		return finding{"there is no git, so agents can't learn", apt + "git", true}
	case lacks("/usr/bin/python3") && lacks("/usr/local/bin/python3"):
		return finding{"there is no Python in /usr, so agents can't make tools", apt + "python3", true}
	}
	return found("git and Python are there")
}
