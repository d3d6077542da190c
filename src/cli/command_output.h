/* The end of what a launched command prints, kept off the screen. */
#pragma once

#include "common/base.h"

struct command_output;

/* Gives the descriptor that the command is to write to. NULL after a message. */
struct command_output *command_output_new(int *descriptor);

/* Call it once the command has started. Reading then goes on until offcpu exits. */
void command_output_follow(struct command_output *output);

/* `data` is a command_output. Free the result. */
char *command_output_text(void *data);

/* If the command outlives offcpu, lets it print to the terminal instead of dying of SIGPIPE. */
void command_output_hand_over(struct command_output *output);
