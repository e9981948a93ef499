/* The functions of libotf2 that the export uses. The library is opened only
 * then, so other commands neither need it nor wait for it to load. */
#pragma once

#include "cli/base/table.h"

#include <otf2/otf2.h>

// clang-format off
#define OTF2_FUNCTIONS(F) \
	F(Error_RegisterCallback) F(Error_GetDescription) \
	F(Archive_Open) F(Archive_Close) F(Archive_SetCreator) \
	F(Archive_SetFlushCallbacks) F(Archive_SetMemoryCallbacks) \
	F(Archive_SetSerialCollectiveCallbacks) \
	F(Archive_OpenEvtFiles) F(Archive_CloseEvtFiles) \
	F(Archive_GetEvtWriter) F(Archive_CloseEvtWriter) \
	F(Archive_OpenDefFiles) F(Archive_CloseDefFiles) \
	F(Archive_GetDefWriter) F(Archive_CloseDefWriter) F(Archive_GetGlobalDefWriter) \
	F(AttributeList_New) F(AttributeList_Delete) F(AttributeList_AddAttribute) \
	F(EvtWriter_Enter) F(EvtWriter_Leave) F(EvtWriter_ParameterString) \
	F(EvtWriter_MpiSend) F(EvtWriter_MpiRecv) \
	F(EvtWriter_MpiCollectiveBegin) F(EvtWriter_MpiCollectiveEnd) \
	F(GlobalDefWriter_WriteGroup) F(GlobalDefWriter_WriteComm) \
	F(GlobalDefWriter_WriteClockProperties) F(GlobalDefWriter_WriteString) \
	F(GlobalDefWriter_WriteAttribute) F(GlobalDefWriter_WriteRegion) \
	F(GlobalDefWriter_WriteParameter) F(GlobalDefWriter_WriteSystemTreeNode) \
	F(GlobalDefWriter_WriteLocationGroup) F(GlobalDefWriter_WriteLocation)
// clang-format on

struct otf2_library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define OTF2_POINTER(name) __typeof__(OTF2_##name) *name;
	OTF2_FUNCTIONS(OTF2_POINTER)
};

/* Returns an archive that is ready for events, or NULL after printing the cause.
 * From here on, an error in the library prints its cause and exits. */
OTF2_Archive *otf2_open(struct otf2_library *library, const char *directory, const char *name);

struct otf2_definitions {
	const struct otf2_library *library;
	OTF2_GlobalDefWriter *writer;
	/* References plus one, by text. */
	struct table strings;
};

/* Define the text if it is new. The second frees it. */
OTF2_StringRef otf2_string(struct otf2_definitions *definitions, const char *text);
OTF2_StringRef otf2_made_string(struct otf2_definitions *definitions, char *text);
