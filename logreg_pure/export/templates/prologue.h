/* The first lines of both C exports. Each of them closes the include guard. */
/* @begin */
/* TEMPLATE_CREDIT
 * The inputs, in order:
 *   TEMPLATE_INPUT_LIST
 */
#ifndef MODEL_LOGREG_TEMPLATE_CHECKSUM
#define MODEL_LOGREG_TEMPLATE_CHECKSUM

#ifdef MODEL_INPUTS
#error "Another model has the same prefix. Export one of them under another name."
#endif

/* @if integer */
#include <stdint.h>
#include <string.h>
/* @else */
#include <math.h>
/* @end */

#define MODEL_INPUTS TEMPLATE_INPUT_COUNT
#define MODEL_CLASSES TEMPLATE_CLASS_COUNT
#define MODEL_SCORES TEMPLATE_SCORE_COUNT
