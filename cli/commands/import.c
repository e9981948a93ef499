/* ovnitrace import: gets the input into memory, for the format's importer. */
#include "cli/formats/heph/import.h"
#include "cli/base/options.h"
#include "cli/commands/commands.h"
#include "cli/formats/heph/heph.h"
#include "cli/trace/survey.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
	"Usage: ovnitrace import --format heph [-o DIR] FILE\n"
	"Make an ovni trace from the trace of another tool. FILE may be - for standard input.\n\n"
	"  -f, --format FORMAT  heph, the only one and the default\n"
	"  -o, --output DIR     the trace to make; default: $OVNI_TRACEDIR, else ./ovni\n"
	"  -h, --help           show this help\n\n"
	"Exit status: 0 imported, 1 imported up to a cut, 2 nothing was written.\n";

static int import_mapped(const char *name, int fd, size_t size, const char *directory)
{
	void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED) {
		fail_errno(name, "read");
		return EXIT_TROUBLE;
	}
	int status = import_heph(name, bytes, size, directory);
	munmap(bytes, size);
	return status;
}

static int import_piped(const char *name, int fd, const char *directory)
{
	enum { READ_SIZE = 64 * 1024 };
	struct buffer input = {0};
	ssize_t size;
	while ((size = read(fd, buffer_reserve(&input, READ_SIZE), READ_SIZE)) > 0) {
		input.size += (size_t)size;
		/* A foreign stream may never end; its first byte is enough to refuse it. */
		if (input.size >= 4 && input.bytes[0] != HEPH_OPTION_MAGIC >> 24 &&
		    input.bytes[0] != HEPH_EVENT_MAGIC >> 24)
			break;
	}
	int status = EXIT_TROUBLE;
	if (size < 0)
		fail_errno(name, "read");
	else
		status = import_heph(name, input.bytes, input.size, directory);
	free(input.bytes);
	return status;
}

int import_main(int argc, char **argv)
{
	static const struct option options[] = {
		{"format", required_argument, NULL, 'f'},
		{"output", required_argument, NULL, 'o'},
		HELP_OPTION,
		{0},
	};
	const char *directory = survey_default(NULL);
	for (int option; (option = option_next(argc, argv, "f:o:", options, help)) != -1;) {
		if (option == 'f')
			option_choice(optarg, (const char *const[]){"heph", NULL});
		else
			directory = optarg;
	}
	if (argc - optind != 1)
		usage_error("name one file to import");

	bool is_stdin = strcmp(argv[optind], "-") == 0;
	const char *name = is_stdin ? "standard input" : argv[optind];
	int fd = is_stdin ? STDIN_FILENO : open(name, O_RDONLY | O_NOCTTY);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0) {
		fail_errno(name, "open");
		return EXIT_TROUBLE;
	}
	return !is_stdin && S_ISREG(status.st_mode) && status.st_size > 0
		       ? import_mapped(name, fd, (size_t)status.st_size, directory)
		       : import_piped(name, fd, directory);
}
