/* Usage: ask AGENT_FOLDER PROMPT
 * With O_NONBLOCK a read gives EAGAIN until there is more, so the program can do other work meanwhile.
 * Without the flag, read waits. poll can't: it always reports the file ready. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: ask AGENT_FOLDER PROMPT");
	int agent = open(argv[1], O_DIRECTORY);
	int file = agent < 0 ? -1 : openat(agent, "prompt", O_RDWR | O_NONBLOCK);
	if (file < 0 || write(file, argv[2], strlen(argv[2])) != (ssize_t)strlen(argv[2]))
		err(1, "%s/prompt", argv[1]);

	char text[4096];
	for (ssize_t n; (n = read(file, text, sizeof text)) != 0;) {
		if (n > 0) {
			if (write(STDOUT_FILENO, text, n) != n)
				err(1, "standard output");
		} else if (errno == EAGAIN) {
			fputc('.', stderr); /* the other work */
			usleep(50000);
		} else {
			err(1, "the turn failed; see %s/error", argv[1]);
		}
	}
	return close(file);
}
