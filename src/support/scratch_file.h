/* Files without a name, which nobody else can change, and which go with the process. */
#pragma once

#include <sys/types.h>

/* Copies a file of `size` bytes to a scratch file under $TMPDIR, /var/tmp or /tmp, and returns its
 * descriptor; or -1 if none of them is a local disk with room to spare. */
int scratch_file_copy(int source, off_t size);
