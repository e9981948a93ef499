#include "cli/formats/otf2/library.h"

#include "cli/base/buffer.h"

/* A definition must fit in one chunk of the library. */
enum { STRING_LIMIT = 128 * 1024 };

/* Every failing function reports here, so their results need no checks. */
static OTF2_ErrorCode on_error(void *name, const char *file, uint64_t line, const char *function,
			       OTF2_ErrorCode code, const char *format, va_list arguments)
{
	(void)file, (void)line, (void)function, (void)format, (void)arguments;
	if (code > OTF2_SUCCESS)
		die(name, "cannot write: %s", OTF2_Error_GetDescription(code));
	return code;
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
				   void *writer, bool is_last)
{
	(void)context, (void)type, (void)location, (void)writer, (void)is_last;
	return OTF2_FLUSH;
}

/* Refusing a second chunk makes the library write the first, and not hoard them. */
static void *allocate_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location,
			    void **chunk, uint64_t size)
{
	(void)context, (void)type, (void)location;
	return *chunk ? NULL : (*chunk = reallocate_array(NULL, size, 1));
}

static void free_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
		       bool is_last)
{
	(void)context, (void)type, (void)location, (void)is_last;
	free(*chunk);
	*chunk = NULL;
}

OTF2_Archive *otf2_open(const char *directory, const char *name)
{
	static const OTF2_FlushCallbacks flush = {always_flush, NULL};
	static const OTF2_MemoryCallbacks memory = {allocate_chunk, free_chunk};
	OTF2_Error_RegisterCallback(on_error, (void *)name);
	OTF2_Archive *archive =
		OTF2_Archive_Open(directory, "traces", OTF2_FILEMODE_WRITE, OTF2_CHUNK_SIZE_MIN,
				  OTF2_CHUNK_SIZE_MIN, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
	OTF2_Archive_SetCreator(archive, "ovnitrace " OVNITRACE_VERSION);
	OTF2_Archive_SetFlushCallbacks(archive, &flush, NULL);
	OTF2_Archive_SetMemoryCallbacks(archive, &memory, NULL);
	OTF2_Archive_SetSerialCollectiveCallbacks(archive);
	OTF2_Archive_OpenEvtFiles(archive);
	return archive;
}

OTF2_StringRef otf2_string(struct otf2_definitions *definitions, const char *text)
{
	struct table *strings = &definitions->strings;
	size_t size = utf8_prefix_size(text, strlen(text), STRING_LIMIT);
	bool is_new;
	OTF2_StringRef reference = (OTF2_StringRef)table_id_bytes(strings, text, size, &is_new) - 1;
	if (is_new)
		OTF2_GlobalDefWriter_WriteString(definitions->writer, reference,
						 table_last_key(strings));
	return reference;
}

OTF2_StringRef otf2_made_string(struct otf2_definitions *definitions, char *text)
{
	OTF2_StringRef reference = otf2_string(definitions, text);
	free(text);
	return reference;
}
