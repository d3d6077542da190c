#include "capture/awaited.h"

#include "common/syscalls.h"

enum claim {
	CLAIM_WAKE_UP = 1, /* eventfds, self-pipes and the like are polled beside the real thing */
	CLAIM_FILE,
	CLAIM_LISTENER,
	CLAIM_CLIENT,
	CLAIM_PIPE,
	CLAIM_CHILD,
	CLAIM_PEER,
};

/* Beside signals or changes to files, a pipe is polled only to learn of its other end's death. */
static enum claim claim_of(const struct file_record *file, bool awaits_notices)
{
	if (file->flags & FILE_BOTH_ENDS)
		return CLAIM_WAKE_UP;
	if (file->type == FILE_PIPE || file->flags & FILE_PAIR)
		return awaits_notices ? 0 : CLAIM_PIPE;
	if (file->type == FILE_PIDFD)
		return CLAIM_CHILD;
	if (file->type != FILE_SOCKET)
		return file->type >= FILE_REGULAR && file->type <= FILE_DEVICE ? CLAIM_FILE
									       : CLAIM_WAKE_UP;
	if (file->flags & FILE_LISTENER)
		return CLAIM_LISTENER;
	return file->flags & FILE_ACCEPTED && !(file->flags & FILE_WRITING) ? CLAIM_CLIENT
									    : CLAIM_PEER;
}

const struct file_record *awaited_file(const struct wait_record *record)
{
	const struct file_record *file, *end = record->files + record->file_count, *best = NULL;
	bool awaits_notices = false;
	unsigned int best_score = 0;

	for (file = record->files; file < end; file++)
		awaits_notices |= file->type == FILE_SIGNALFD || file->type == FILE_INOTIFY;
	for (file = record->files; file < end; file++) {
		unsigned int score = claim_of(file, awaits_notices) + 1;

		/* What holds data now is what ended the wait. */
		if (file->flags & FILE_READY && score > CLAIM_WAKE_UP + 1)
			score += CLAIM_PEER;
		/* sendfile and splice wait for the disk in state D, else for their other end. */
		if (file->type == FILE_REGULAR && record->flags & WAIT_UNINTERRUPTIBLE)
			score += 2 * CLAIM_PEER;
		if (score > best_score) {
			best_score = score;
			best = file;
		}
	}
	return best;
}
