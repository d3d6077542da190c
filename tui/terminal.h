/* Taking the terminal over, and giving it back however offcpu ends. */
#pragma once

#include "common/base.h"

#define NCURSES_NOMACROS
#include <curses.h>

#define KEY_ESCAPE 27
#define KEY_CONTROL(letter) ((letter)&0x1f)

/* Whether stdout is one. If so it becomes stdin too, where that is not one, as under xargs. */
bool terminal_is_there(void);

/* Holds back stderr until the terminal is closed. Returns 0, or a negative errno after a message.
 */
int terminal_open(void);
void terminal_close(void);

/* Makes SIGINT, SIGTERM and SIGHUP a request to leave, for when no session listens to them. */
void terminal_catch_signals(void);

/* Whether one of those signals came, or the terminal is gone. */
bool terminal_should_leave(void);

/* A descriptor that is readable once a key, a new size or such a signal has come. */
int terminal_input(void);

/* Sleeps until then. False if `timeout_ms` was over first; -1 has no limit. */
bool terminal_wait(int timeout_ms);

/* Ends such a sleep. Any thread or signal handler may call it. */
void terminal_wake(void);

/* The next key, or ERR. Enter is always '\n', and backspace KEY_BACKSPACE. */
int terminal_key(void);

/* Takes the last message that was held back, to show it on the screen. NULL if none. Free it. */
char *terminal_take_message(void);

bool terminal_has_utf8(void);
