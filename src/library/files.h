#pragma once

#include "ir/debug.h"

/* The scripts under library/, with paths such as "aten/views.py". A NULL path ends the table. */
extern const Source library_files[];
