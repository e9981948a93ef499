/* A process that gives up its rights could not open its streams afterwards. */
#pragma once

#include <sys/types.h>

/* Just before the process may become `user`; (uid_t)-1 if it only changes its root. */
void rights_prepare_loss(uid_t user);
