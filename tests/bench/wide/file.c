/* Leaves the sending to a client in another language: writer N's events go to the file `path`.N, each as a
 * line of topic, key, number and payload, with tabs between them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "program.h"
#include "writer.h"

static void open_file(writer *self) {
    char *path = ac_format("%s.%" PRId64, option_text("path", NULL), self->first);
    if (!(self->link = fopen(path, "w")))
        die("could not open %s: %m", path);
    free(path);
}

static void write_lines(writer *self) {
    writer_committing(self);
    for (const order *event = self->orders; event < self->orders + self->per_txn; event++)
        (void)fprintf(self->link, "%s\t%s\t%s\t%s\n", event->topic, event->key, event->number,
                      event->payload);
}

static void close_file(writer *self) {
    if (fclose(self->link) != 0)
        die("could not write the events: %m");
}

const way file_way = {"file", open_file, write_lines, close_file};
