#include "dev/postgres.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <grp.h>
#include <libpq-fe.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"

enum { START_TIMEOUT_MS = 60000, PATH_SIZE = 96, LOG_TAIL_BYTES = 350 };

static const char *inside(const dev_postgres *self, const char *name, char path[PATH_SIZE]) {
    (void)snprintf(path, PATH_SIZE, "%s/%s", self->folder, name);
    return path;
}

/* PostgreSQL refuses to run as root. NULL for anyone else. */
static const struct passwd *stand_in(void) {
    return geteuid() == 0 ? getpwnam("nobody") : NULL;
}

/* Debian keeps the server's programs off the PATH. */
static void execute(const char *const *command) {
    execvp(command[0], (char *const *)command);
    glob_t found;
    if (glob(ac_format("/usr/lib/postgresql/*/bin/%s", command[0]), 0, NULL, &found) == 0) {
        ((const char **)command)[0] = found.gl_pathv[found.gl_pathc - 1];
        execv(command[0], (char *const *)command);
    }
    dprintf(STDERR_FILENO, "could not run %s: install PostgreSQL's server, or put it on the PATH\n",
            command[0]);
}

static pid_t spawn(const dev_postgres *self, const char **command) {
    const struct passwd *user = stand_in();
    pid_t child = fork();
    if (child != 0)
        return child;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid(); /* Ctrl-C is for the sidecar, which still needs the database to drain. */
    if (chdir(self->folder) != 0 ||
        (user && (setgroups(0, NULL) || setgid(user->pw_gid) || setuid(user->pw_uid))))
        _exit(1);
    int log = open("log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (log < 0)
        _exit(1);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGQUIT);
    execute(command);
    _exit(1);
}

static ac_status fail_with_log(const dev_postgres *self, ac_error *error) {
    ac_buffer log = {0};
    if (ac_file_read(inside(self, "log", (char[PATH_SIZE]){0}), &log, error) == AC_OK)
        ac_fail(error, AC_FATAL, "%s", ac_trim(log.data + log.size - AC_MIN(log.size, LOG_TAIL_BYTES)));
    ac_buffer_free(&log);
    return ac_wrap(error, "could not start PostgreSQL");
}

static ac_status make_folder(dev_postgres *self, const char *password, ac_error *error) {
    (void)snprintf(self->folder, sizeof self->folder, "/tmp/aftercommit-dev-XXXXXX");
    char path[PATH_SIZE];
    const struct passwd *user = stand_in();
    int file = mkdtemp(self->folder) ? open(inside(self, "password", path), O_WRONLY | O_CREAT, 0600) : -1;
    bool made = file >= 0 && dprintf(file, "%s\n", password) > 0 &&
                (!user || (fchown(file, user->pw_uid, user->pw_gid) == 0 &&
                           chown(self->folder, user->pw_uid, user->pw_gid) == 0));
    ac_status status =
        made ? AC_OK : ac_fail(error, AC_FATAL, "could not make a folder in /tmp: %s", strerror(errno));
    if (file >= 0)
        close(file);
    return status;
}

static int free_port(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int probe = socket(AF_INET, SOCK_STREAM, 0);
    if (probe < 0)
        return 0;
    if (bind(probe, (struct sockaddr *)&address, sizeof address) == 0)
        getsockname(probe, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    close(probe);
    return ntohs(address.sin_port);
}

ac_status dev_postgres_start(dev_postgres *self, int port, ac_error *error) {
    char password[25];
    ac_random_hex(sizeof password / 2, password);
    *self = (dev_postgres){0};
    AC_TRY(make_folder(self, password, error));
    pid_t setup = spawn(self, (const char *[]){"initdb", "--pgdata=data", "--username=dev",
                                               "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8",
                                               "--no-locale", "--no-sync", NULL});
    int outcome = 1;
    if (setup < 0 || waitpid(setup, &outcome, 0) < 0 || outcome != 0)
        return fail_with_log(self, error);
    char port_text[16];
    (void)snprintf(port_text, sizeof port_text, "%d", port ? port : free_port());
    (void)snprintf(self->url, sizeof self->url, "postgresql://dev:%s@127.0.0.1:%s/postgres", password,
                   port_text);
    self->server = spawn(self, (const char *[]){"postgres", "-D", "data", "-h", "127.0.0.1", "-p", port_text,
                                                "-k", "", "-F", NULL});
    for (int64_t deadline_ms = ac_now_ms() + START_TIMEOUT_MS;; poll(NULL, 0, 20)) {
        if (self->server < 0 || waitpid(self->server, NULL, WNOHANG) != 0)
            self->server = 0;
        if (!self->server || !ac_left_ms(deadline_ms))
            return fail_with_log(self, error);
        /* A ping would also be answered by another server on the same port. */
        PGconn *conn = PQconnectdb(self->url);
        bool ready = PQstatus(conn) == CONNECTION_OK;
        PQfinish(conn);
        if (ready)
            return AC_OK;
    }
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *) {
    return remove(path);
}

void dev_postgres_stop(dev_postgres *self) {
    if (self->server > 0 && kill(self->server, SIGINT) == 0)
        waitpid(self->server, NULL, 0);
    if (*self->folder)
        nftw(self->folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
