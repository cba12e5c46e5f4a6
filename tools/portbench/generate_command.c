/* portbench generate: the man page and bash's completion, from the tables that the parser uses. */
#include "options.h"

#include <ctype.h>
#include <string.h>

/* ---- The man page ---- */

static void print_roff(const char *text)
{
    printf("\\&");
    for (; *text; text++) {
        if (*text == '\n') /* an indented line stands alone */
            fputs(text[1] == ' ' ? "\n.br\n\\&" : "\n\\&", stdout);
        else if (*text == '-')
            fputs("\\-", stdout);
        else if (*text == '\'' || *text == '\\')
            fputs(*text == '\\' ? "\\e" : "\\(aq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_term(const char *name, const char *meaning)
{
    printf(".TP\n.B\n");
    print_roff(name);
    print_roff(meaning);
}

static void print_options(const struct command *command, enum option_id first, enum option_id end)
{
    for (enum option_id i = first; i < end; i++) {
        const struct option_text *option = &options[i];
        char letter[] = {'-', option->letter, ',', ' ', '\0'}, name[64];
        snprintf(name, sizeof name, "%s--%s%s%s", option->letter ? letter : "", option->name,
                 option->value ? " " : "", option->value ? option->value : "");
        if (command_takes(command, i))
            print_term(name, option_help(command, i));
    }
}

static void print_terms(const char *heading, const struct term *terms)
{
    printf(".SH %s\n", heading);
    for (; terms->name; terms++)
        print_term(terms->name, terms->meaning);
}

static void print_man_page(void)
{
    printf(".TH PORTBENCH 1 \"\" \"portkern %s\"\n.nh\n.ad l\n", pk_version());
    printf(".SH NAME\nportbench \\- check and compare " PORTBENCH_PURPOSE "\n");
    printf(".SH SYNOPSIS\n.B portbench\n[COMMAND] [OPTION]...\n");
    printf(".SH OPTIONS\nEvery command takes these.\n");
    print_options(commands, 0, FIRST_OWN_OPTION);
    printf(".SH COMMANDS\n");
    for (const struct command *command = commands; command->name; command++) {
        printf(".SS portbench ");
        print_roff(command->usage);
        putchar(toupper(command->summary[0]));
        print_roff(command->summary + 1);
        if (command->details[0]) {
            printf(".PP\n");
            print_roff(command->details);
        }
        print_options(command, FIRST_OWN_OPTION, OPTION_COUNT);
    }
    print_terms("ENVIRONMENT", variables);
    print_terms("EXIT STATUS", exit_statuses);
    printf(".SH SEE ALSO\nThe manual begins at\n.IR share/doc/portkern/README.md .\n"
           "Its page on portbench is\n.IR docs/portbench.md .\n");
}

/* ---- Completion ---- */

static const char *const choices[OPTION_COUNT] = {
    [OPTION_BACKEND] = "auto vulkan cuda opencl cpu",
    [OPTION_ACTIVATION] = "none relu gelu gelu-tanh silu mish scaled-mish",
    [OPTION_TYPE] = "f32 f16 i32",
    [OPTION_LAYOUT] = "nchw nhwc",
    [OPTION_ALGORITHM] = "xxh32 xxh64 xxh3 xxh128 sha256 sha3-256 sha3-512 keccak256 blake3",
};

static void print_command_names(const char *separator)
{
    for (const struct command *command = commands + 1; command->name; command++)
        printf("%s%s", command->name, command[1].name ? separator : "");
}

/* Where no word is offered, bash completes the names of files. */
static void print_completion(void)
{
    printf("# Completion of portbench for bash.\n"
           "_portbench() {\n"
           "    local current=$2 previous=$3 command='' word words='' options=''\n"
           "    [ \"$previous\" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
           "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
           "        case $word in\n        ");
    print_command_names(" | ");
    printf(") command=$word && break ;;\n        esac\n    done\n    case $command in\n");
    for (const struct command *command = commands; command->name; command++) {
        printf("    '%s') options='", command->name);
        for (enum option_id i = 0; i < OPTION_COUNT; i++)
            if (command_takes(command, i))
                printf("%s--%s", i ? " " : "", options[i].name);
        if (!command->name[0]) {
            printf("' words='");
            print_command_names(" ");
        }
        printf("' ;;\n");
    }
    printf("    esac\n"
           "    [ \"$command\" != generate ] || words='man bash'\n"
           "    [[ $current != -* ]] || words=$options\n"
           "    case $previous in\n");
    for (enum option_id i = 0; i < OPTION_COUNT; i++) {
        char letter[] = {' ', '|', ' ', '-', options[i].letter, '\0'};
        if (options[i].value)
            printf("    --%s%s) words='%s' ;;\n", options[i].name, options[i].letter ? letter : "",
                   choices[i] ? choices[i] : "");
    }
    printf("    esac\n"
           "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
           "}\n"
           "complete -o default -F _portbench portbench\n");
}

int command_generate(const struct arguments *arguments)
{
    const char *kind = arguments->files[0];
    if (strcmp(kind, "man") == 0)
        print_man_page();
    else if (strcmp(kind, "bash") == 0)
        print_completion();
    else
        return complain(EXIT_USAGE, "cannot generate '%s': it must be man or bash", kind);
    return EXIT_DONE;
}
