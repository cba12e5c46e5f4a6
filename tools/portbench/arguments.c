/* The command line and its help. */
#include "options.h"

#include <getopt.h>
#include <string.h>

#define FIRST_LONG_ONLY 256

static void print_terms(const char *heading, int width, const struct term *terms)
{
    printf("\n%s:\n", heading);
    for (; terms->name; terms++)
        printf("  %-*s %s\n", width, terms->name, terms->meaning);
}

static void print_help(const struct command *command)
{
    if (command->name[0]) {
        printf("Usage: portbench %s\n\n%c%s.\n", command->usage, command->summary[0] - 'a' + 'A',
               command->summary + 1);
        if (command->details[0])
            printf("%s\n", command->details);
    } else {
        printf("Usage: portbench [COMMAND] [OPTION]...\n\n"
               "Compares " PORTBENCH_PURPOSE ".\n\n"
               "Commands ('portbench COMMAND --help' tells more):\n");
        for (const struct command *each = commands; each->name; each++)
            printf("  %-9s %s\n", each->name[0] ? each->name : "(none)", each->summary);
    }
    printf("\nOptions:\n");
    for (unsigned i = 0; i < OPTION_COUNT; i++) {
        if (!command_takes(command, i))
            continue;
        char letter[] = {'-', options[i].letter, ',', '\0'}, name[32];
        snprintf(name, sizeof name, "--%s %s", options[i].name,
                 options[i].value ? options[i].value : "");
        printf("  %-3s %-19s %s\n", options[i].letter ? letter : "", name, option_help(command, i));
    }
    if (!command->name[0]) {
        print_terms("Environment", 18, variables);
        print_terms("Exit status", 4, exit_statuses);
    }
}

static int read_options(int argc, char **argv, struct arguments *arguments)
{
    struct option table[OPTION_COUNT + 1] = {{0}};
    for (int i = 0; i < OPTION_COUNT; i++)
        table[i] = (struct option){options[i].name, options[i].value != NULL, NULL,
                                   options[i].letter ? options[i].letter : FIRST_LONG_ONLY + i};
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, ":ho:a:btzcqw", table, NULL)) != -1;) {
        if (code == ':')
            return complain(EXIT_USAGE, "%s needs a value", argv[optind - 1]);
        int id = 0;
        while (id < OPTION_COUNT && table[id].val != code)
            id++;
        if (id == OPTION_COUNT && optopt > 0 && optopt < FIRST_LONG_ONLY)
            return complain(EXIT_USAGE, "unknown option -%c; see portbench --help", optopt);
        if (id == OPTION_COUNT)
            return complain(EXIT_USAGE, "unknown option %s; see portbench --help",
                            argv[optind - 1]);
        arguments->values[id] = optarg ? optarg : "";
        if (id == OPTION_CASE && arguments->run.pattern_count == MAX_PATTERNS)
            return complain(EXIT_USAGE, "--case may be given at most %d times", MAX_PATTERNS);
        if (id == OPTION_CASE)
            arguments->run.patterns[arguments->run.pattern_count++] = optarg;
        if (id == OPTION_SHAPE && arguments->run.shape_count == MAX_PATTERNS)
            return complain(EXIT_USAGE, "--shape may be given at most %d times", MAX_PATTERNS);
        if (id == OPTION_SHAPE)
            arguments->run.shapes[arguments->run.shape_count++] = optarg;
    }
    arguments->files = argv + optind;
    arguments->file_count = argc - optind;
    return EXIT_DONE;
}

static const char *take_word(struct arguments *arguments)
{
    if (!arguments->file_count)
        return "";
    arguments->file_count--;
    return *arguments->files++;
}

int parse_arguments(int argc, char **argv, const struct command **command,
                    struct arguments *arguments)
{
    int status = read_options(argc, argv, arguments);
    if (status != EXIT_DONE)
        return status;
    const char *name = take_word(arguments);
    if (strcmp(name, "help") == 0) {
        arguments->values[OPTION_HELP] = "";
        name = take_word(arguments);
    }
    const struct command *found = commands;
    while (found->name && strcmp(found->name, name) != 0)
        found++;
    if (!found->name)
        return complain(EXIT_USAGE, "unknown command '%s'; see portbench --help", name);
    if (arguments->values[OPTION_HELP]) {
        print_help(found);
        return EXIT_DONE;
    }
    if (arguments->values[OPTION_VERSION]) {
        printf("portbench %s\n", pk_version());
        return EXIT_DONE;
    }
    for (unsigned i = 0; i < OPTION_COUNT; i++)
        if (arguments->values[i] && !command_takes(found, i))
            return complain(EXIT_USAGE, "--%s does not go with %s", options[i].name,
                            name[0] ? name : "the default run");
    if (arguments->file_count < found->least_files || arguments->file_count > found->most_files)
        return complain(EXIT_USAGE, "too %s arguments; usage: portbench %s",
                        arguments->file_count < found->least_files ? "few" : "many", found->usage);
    *command = found;
    return EXIT_DONE;
}

pk_options library_options(const struct arguments *arguments)
{
    pk_options chosen = PK_OPTIONS_INIT;
    chosen.flags =
        PK_OPTION_FROM_USER | (arguments->values[OPTION_NO_HELPER] ? PK_OPTION_NO_HELPER : 0);
    chosen.backend = arguments->values[OPTION_BACKEND];
    chosen.device = arguments->values[OPTION_DEVICE];
    chosen.log = print_log;
    return chosen;
}
