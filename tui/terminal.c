#include "tui/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <termios.h>
#include <unistd.h>

#include "common/message.h"
#include "tui/style.h"

#define ESCAPE_DELAY_MS 25

static const int leaving_signals[] = { SIGINT, SIGTERM, SIGHUP };
static const int fatal_signals[] = { SIGSEGV, SIGBUS,  SIGILL,	SIGFPE,	 SIGABRT, SIGTRAP,
				     SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };

static SCREEN *screen;
static bool utf8;
static int real_stderr = -1;
static volatile sig_atomic_t signalled;
/* Signals ring the bell, so that one that comes just before a sleep still ends it. */
static int bell, keys_or_bell;
static struct sigaction ncurses_on_resize;
/* What a signal handler needs, as it may not call ncurses. */
static struct termios shell_modes;
static char farewell[256];

static void release_stderr(void)
{
	int held = dup(STDERR_FILENO);
	char text[512];
	ssize_t length;

	dup2(real_stderr, STDERR_FILENO);
	for (off_t at = 0; (length = pread(held, text, sizeof(text), at)) > 0; at += length)
		if (write(STDERR_FILENO, text, length) < 0)
			break;
	close(held);
}

static void on_fatal_signal(int number)
{
	if (screen) {
		if (write(STDOUT_FILENO, farewell, strlen(farewell)) >= 0)
			tcsetattr(STDIN_FILENO, TCSANOW, &shell_modes);
		release_stderr();
	}
	raise(number);
}

static void prepare_for_crash(void)
{
	static const char *const undoing[] = { "sgr0", "cnorm", "rmkx", "rmcup" };
	/* The crash may be an overflow of the stack. */
	static char spare_stack[1 << 16];
	struct sigaction action = { .sa_handler = on_fatal_signal,
				    .sa_flags = SA_RESETHAND | SA_ONSTACK };

	for (size_t i = 0; i < G_N_ELEMENTS(undoing); i++) {
		const char *sequence = tigetstr(undoing[i]);
		g_autofree char *unpadded = NULL;

		if (!sequence)
			continue;
		unpadded = g_strndup(sequence, strcspn(sequence, "$"));
		g_strlcat(farewell, unpadded, sizeof(farewell));
	}
	sigaltstack(&(stack_t){ .ss_sp = spare_stack, .ss_size = sizeof(spare_stack) }, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(fatal_signals); i++)
		sigaction(fatal_signals[i], &action, NULL);
}

void terminal_wake(void)
{
	const u64 one = 1;
	int error = errno;

	if (write(bell, &one, sizeof(one)) < 0)
		errno = error;
}

static void on_signal(int number)
{
	if (number != SIGWINCH)
		signalled = true;
	else if (ncurses_on_resize.sa_handler != SIG_DFL && ncurses_on_resize.sa_handler != SIG_IGN)
		ncurses_on_resize.sa_handler(number);
	terminal_wake();
}

void terminal_catch_signals(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	for (size_t i = 0; i < G_N_ELEMENTS(leaving_signals); i++)
		sigaction(leaving_signals[i], &action, NULL);
}

static void open_bell(void)
{
	struct epoll_event readable = { .events = EPOLLIN };

	bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	keys_or_bell = epoll_create1(EPOLL_CLOEXEC);
	epoll_ctl(keys_or_bell, EPOLL_CTL_ADD, bell, &readable);
	epoll_ctl(keys_or_bell, EPOLL_CTL_ADD, STDIN_FILENO, &readable);
}

/* ssh passes on the name of a locale that the server often lacks. */
static void choose_locale(void)
{
	static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };
	const char *name = "";

	for (size_t i = 0; i < G_N_ELEMENTS(variables) && !*name; i++)
		name = getenv(variables[i]) ?: "";
	if (!setlocale(LC_CTYPE, "") && (strcasestr(name, "utf-8") || strcasestr(name, "utf8")))
		setlocale(LC_CTYPE, "C.UTF-8");
	utf8 = !strcmp(nl_langinfo(CODESET), "UTF-8");
}

/* It passes on terminal types that the server lacks too. Those of today all speak xterm. */
static SCREEN *open_screen(void)
{
	return newterm(NULL, stdout, stdin) ?: newterm("xterm-256color", stdout, stdin);
}

bool terminal_is_there(void)
{
	const char *name = ttyname(STDOUT_FILENO);

	if (name && !isatty(STDIN_FILENO) && !freopen(name, "r", stdin))
		return false;
	return isatty(STDOUT_FILENO) && isatty(STDIN_FILENO);
}

int terminal_open(void)
{
	int held;

	choose_locale();
	tcgetattr(STDIN_FILENO, &shell_modes);
	open_bell();
	terminal_catch_signals();
	screen = open_screen();
	if (!screen || !tigetstr("cup")) {
		if (screen)
			endwin();
		screen = NULL;
		return fail(ENOTTY, "cannot draw on a terminal of type '%s'; set TERM, or use `%s`",
			    getenv("TERM") ?: "", "offcpu report");
	}
	real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	held = memfd_create("stderr", MFD_CLOEXEC);
	dup2(held, STDERR_FILENO);
	close(held);
	prepare_for_crash();
	sigaction(SIGWINCH, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART },
		  &ncurses_on_resize);
	atexit(terminal_close);

	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	leaveok(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	curs_set(0);
	styles_init();
	return 0;
}

void terminal_close(void)
{
	if (!screen)
		return;
	endwin();
	screen = NULL;
	release_stderr();
}

char *terminal_take_message(void)
{
	char text[1024], *line;
	off_t end = lseek(STDERR_FILENO, 0, SEEK_CUR),
	      start = MAX(0, end - (off_t)sizeof(text) + 1);
	ssize_t length = pread(STDERR_FILENO, text, end - start, start);

	if (length <= 0)
		return NULL;
	text[length - 1] = '\0';
	line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
	start += line - text;
	if (!ftruncate(STDERR_FILENO, start))
		lseek(STDERR_FILENO, start, SEEK_SET);
	return g_strdup(line);
}

bool terminal_should_leave(void)
{
	return signalled || poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, 0) > 0;
}

int terminal_input(void)
{
	return keys_or_bell;
}

bool terminal_wait(int timeout_ms)
{
	return signalled ||
	       poll(&(struct pollfd){ .fd = keys_or_bell, .events = POLLIN }, 1, timeout_ms);
}

int terminal_key(void)
{
	eventfd_t rings;
	int key;

	eventfd_read(bell, &rings);
	key = getch();
	if (key == KEY_CONTROL('l'))
		clearok(curscr, true);
	if (key == '\r' || key == KEY_ENTER)
		return '\n';
	return key == 0x7f || key == '\b' ? KEY_BACKSPACE : key;
}

bool terminal_has_utf8(void)
{
	return utf8;
}
