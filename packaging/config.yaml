# The configuration of dshfs.service; see man dshfs-configuration. After a change: systemctl restart dshfs

# models:
#   default: hf:Qwen/Qwen3-4B-GGUF:Q4_K_M

# Only the user dshfs gets in, and those listed here. Listing any needs the line user_allow_other in /etc/fuse.conf.
# users:
#   alice: {syscalls: [sys_http_get, sys_file_read], paths: [/srv/shared]}
