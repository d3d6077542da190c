/* make_busy_recording SECONDS THREADS CAUSES 1<>FILE: an imagined service, at the full budget. */
#include <stdlib.h>
#include <unistd.h>

#include "made_up_profile.h"
#include "profile/recording.h"

#define WAITS_A_SECOND 500

int main(int argc, char **argv)
{
	struct recorder *recorder = recorder_new(STDOUT_FILENO);
	struct made_up made;

	if (argc != 4)
		return 2;
	made = made_up_new(atoi(argv[2]), atoi(argv[3]), WAITS_A_SECOND);
	for (int left = atoi(argv[1]); left > 0; left--) {
		made_up_second(&made);
		if (recorder_write(recorder, made.profile, left == 1))
			return 1;
		if (left % 16 == 0)
			profile_fold(made.profile, 1);
	}
	return 0;
}
