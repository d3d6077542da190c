#include "common/caller.h"

#include <pwd.h>
#include <unistd.h>

static bool id_from(const char *variable, guint64 *id)
{
	const char *text = g_getenv(variable);

	return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, id, NULL);
}

bool caller_identity(uid_t *uid, gid_t *gid)
{
	guint64 user, group;

	if (geteuid() || !id_from("SUDO_UID", &user) || !id_from("SUDO_GID", &group) || !user)
		return false;
	*uid = user;
	*gid = group;
	return true;
}

const char *caller_home(void)
{
	uid_t uid;
	gid_t gid;
	const struct passwd *user = caller_identity(&uid, &gid) ? getpwuid(uid) : NULL;

	return user ? user->pw_dir : g_get_home_dir();
}
