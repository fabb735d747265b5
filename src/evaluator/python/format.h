/* Python's format specifications, such as ">8.2f". One that Python rejects is an error. */
#pragma once

#include "evaluator/value/value.h"
#include "support/text.h"

/* The number is a constant. */
void append_formatted_number(Text *text, Object number, const char *specification);
void append_formatted_string(Text *text, const char *string, const char *specification);
