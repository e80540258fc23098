#include "cli/compare_sides.h"

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "run/launch.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

enum { SIDES_MAX = 1000 };

static bool add_parameter(struct side_flags *flags, const char *name, char **values)
{
    bool repeated = false;
    ARRAY_EACH(earlier, flags->parameters)
        repeated |= !strcmp(earlier->name, name);
    arrput(flags->parameters, ((struct parameter_values){name, values, (int)arrlen(values)}));
    return !repeated || fail_usage("the parameter %s is given twice", name);
}

/* Raises `decimals` to the number's own. */
static bool read_decimal(const char *text, double *value, int *decimals)
{
    if (fnmatch("?([-+])+([0-9])?(.+([0-9]))", text, FNM_EXTMATCH) != 0 || strlen(text) > 15)
        return fail_usage("a scan takes numbers such as 8 or 0.25, not '%s'. For other values, use -L", text);
    *value = strtod(text, NULL);
    *decimals = MAX(*decimals, (int)strlen(strchrnul(text, '.')) - 1);
    return true;
}

bool side_flags_scan(struct side_flags *flags, const char *name, const char *least, const char *most,
                     const char *step)
{
    double first, last, by;
    int decimals = 0;
    if (!read_decimal(least, &first, &decimals) || !read_decimal(most, &last, &(int){0}) ||
        !read_decimal(step, &by, &decimals))
        return false;
    if (by <= 0 || last < first)
        return fail_usage("a scan goes up from MIN to MAX, in steps above zero");
    double steps = floor((last - first) / by + 1e-9);
    if (steps >= SIDES_MAX)
        return fail_usage("that scan has more than %d values. Take larger steps, with -D", SIDES_MAX);
    char **values = NULL;
    for (int i = 0; i <= steps; i++)
        arrput(values, xasprintf("%.*f", decimals, first + i * by));
    return add_parameter(flags, name, values);
}

bool side_flags_list(struct side_flags *flags, const char *name, const char *list)
{
    char **values = NULL;
    arrput(values, xstrdup(""));
    for (const char *at = list; *at; at++) {
        if (*at == ',')
            arrput(values, xstrdup(""));
        else
            text_append(&arrlast(values), "%c", *at == '\\' && at[1] == ',' ? *++at : *at);
    }
    return add_parameter(flags, name, values);
}

void side_flags_release(struct side_flags *flags)
{
    ARRAY_EACH(parameter, flags->parameters)
        release_strings(&parameter->values);
    arrfree(flags->parameters);
    arrfree(flags->arguments);
    arrfree(flags->names);
    arrfree(flags->prepares);
}

/* The combinations are numbered with the first parameter changing fastest. */
static const char *value_in(const struct side_flags *flags, const struct parameter_values *parameter,
                            ptrdiff_t combination)
{
    for (const struct parameter_values *earlier = flags->parameters; earlier < parameter; earlier++)
        combination /= earlier->count;
    return parameter->values[combination % parameter->count];
}

static bool names_parameter(const char *at, const struct parameter_values *parameter)
{
    size_t length = strlen(parameter->name);
    return *at == '{' && !strncmp(at + 1, parameter->name, length) && at[length + 1] == '}';
}

static char *substitute(const struct side_flags *flags, const char *text, ptrdiff_t combination)
{
    char *result = xstrdup("");
    for (const char *at = text; *at; at++) {
        const struct parameter_values *found = NULL;
        ARRAY_EACH(parameter, flags->parameters)
            found = names_parameter(at, parameter) ? parameter : found;
        if (found)
            text_append(&result, "%s", value_in(flags, found, combination));
        else
            text_append(&result, "%c", *at);
        at += found ? strlen(found->name) + 1 : 0;
    }
    return result;
}

static bool is_used(char *const *texts, const struct parameter_values *parameter)
{
    AUTO_FREE char *mark = xasprintf("{%s}", parameter->name);
    ARRAY_EACH(text, texts)
        if (strstr(*text, mark))
            return true;
    return false;
}

/* Files from a Windows disk can all be executed, so the extension counts too. */
static bool is_file(const char *text)
{
    struct stat status;
    bool has_extension = !fnmatch("*.@(gaze|txt|csv|json|log|perf)", text, FNM_EXTMATCH | FNM_CASEFOLD);
    if (stat(text, &status) != 0)
        return has_extension && !strpbrk(text, " \t;|&<>");
    return !S_ISDIR(status.st_mode) &&
           (has_extension || !S_ISREG(status.st_mode) || !(status.st_mode & 0111));
}

/* NULL if it takes a shell to run it. Whatever might expand differently from run to run does. */
static char **split_command(const char *text)
{
    wordexp_t expanded;
    if (strpbrk(text, "$`*?[~#") || wordexp(text, &expanded, WRDE_NOCMD) != 0)
        return NULL;
    const char *first = expanded.we_wordc ? expanded.we_wordv[0] : "=";
    AUTO_FREE char *program = strchr(first, '=') ? NULL : launch_find_program(first);
    char **words = NULL;
    for (size_t i = 0; program && i <= expanded.we_wordc; i++)
        arrput(words, xstrdup(expanded.we_wordv[i]));
    wordfree(&expanded);
    return words;
}

/* A shell's own start is in the counts, so either every command has one or none. */
static void find_words(struct side *sides)
{
    bool needs_shell = false;
    ARRAY_EACH(side, sides)
        needs_shell |= !side->is_file && !(side->words = split_command(side->text));
    ARRAY_EACH(side, needs_shell ? sides : NULL) {
        const char *const words[] = {"/bin/sh", "-c", side->text, NULL};
        release_strings(&side->words);
        for (size_t i = 0; i < COUNT_OF(words) && !side->is_file; i++)
            arrput(side->words, xstrdup(words[i]));
    }
}

static struct side make_side(const struct side_flags *flags, ptrdiff_t argument, ptrdiff_t combination)
{
    bool named = argument < arrlen(flags->names);
    const char *pattern = named ? flags->names[argument] : flags->arguments[argument];
    struct side side = {substitute(flags, pattern, combination),
                        substitute(flags, flags->arguments[argument], combination)};
    side.is_file = is_file(side.text);
    if (flags->prepares)
        side.prepare =
            substitute(flags, flags->prepares[arrlen(flags->prepares) > 1 ? argument : 0], combination);
    ARRAY_EACH(parameter, flags->parameters) {
        AUTO_FREE char *mark = xasprintf("{%s}", parameter->name);
        if (!strstr(pattern, mark))
            text_append(&side.name, " (%s = %s)", parameter->name, value_in(flags, parameter, combination));
    }
    return side;
}

bool sides_make(const struct side_flags *flags, struct side **sides)
{
    ptrdiff_t arguments = arrlen(flags->arguments), combinations = 1;
    if (arrlen(flags->prepares) > 1 && arrlen(flags->prepares) != arguments)
        return fail_usage("give --prepare once, or once for each of the %td commands", arguments);
    if (arrlen(flags->names) > arguments)
        return fail_usage("--command-name is given more often than there are commands");
    ARRAY_EACH(parameter, flags->parameters) {
        if (!is_used(flags->arguments, parameter) && !is_used(flags->prepares, parameter))
            return fail_usage("no command has {%s} in it", parameter->name);
        if ((combinations *= parameter->count) * arguments > SIDES_MAX)
            return fail_usage("the parameters make more than %d sides", SIDES_MAX);
    }
    for (ptrdiff_t combination = 0; combination < combinations; combination++)
        for (ptrdiff_t argument = 0; argument < arguments; argument++)
            arrput(*sides, make_side(flags, argument, combination));
    ARRAY_EACH(side, *sides) {
        if (!side->text[strspn(side->text, " \t\n")])
            return fail_usage("a command is empty");
        if (*side->text == '-' && !side->is_file)
            return fail_usage("'%s' is no command. Each command is one argument, in quotes: "
                              "compare './old -x' './new -x'",
                              side->text);
    }
    find_words(*sides);
    return true;
}

void sides_free(struct side *sides)
{
    ARRAY_EACH(side, sides) {
        free(side->name);
        free(side->text);
        free(side->prepare);
        release_strings(&side->words);
    }
    arrfree(sides);
}
