/* A flame graph as an SVG element. It is whole without a script; flame_js adds zoom and search. */
#pragma once

#include <stdio.h>

#include "analysis/flame.h"

/* The height in pixels that flame_svg_write() will take. */
u32 flame_svg_height(const struct flame *flame);

/* Writes an element as wide as its parent, `top` pixels down in it. */
void flame_svg_write(FILE *out, const struct flame *flame, u32 top);
