#include "system/pmu.h"

#include "base/array.h"
#include "base/error.h"
#include "system/files.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#define DEVICES "/sys/bus/event_source/devices"

static bool has_file(const char *pmu, const char *folder, const char *file)
{
    AUTO_FREE char *path = system_path(DEVICES "/%s/%s%s", pmu, folder, file);
    return access(path, F_OK) == 0;
}

static bool read_pmu(const char *name, const struct cpus *possible, struct pmu *pmu)
{
    int64_t type;
    if (!system_read_integer(&type, DEVICES "/%s/type", name))
        return false;
    *pmu = (struct pmu){.type = (uint32_t)type, .kind = PMU_CORE, .cpus = *possible};
    AUTO_FREE char *cpus = system_read(DEVICES "/%s/cpus", name);
    if (cpus && (!cpus_parse(cpus, &pmu->cpus) || !cpus_count(&pmu->cpus)))
        return false;
    if (!cpus && strcmp(name, "cpu") != 0 && strcmp(name, "cpum_cf") != 0)
        pmu->kind = has_file(name, "", "cpumask") ? PMU_UNCORE : PMU_OTHER;
    pmu->name = xstrdup(name);
    return true;
}

struct pmu *pmus_read(void)
{
    struct cpus possible;
    cpus_possible(&possible);
    AUTO_STRINGS char **names = system_list(DEVICES);
    struct pmu *pmus = NULL, pmu;
    ARRAY_EACH(name, names)
        if (read_pmu(*name, &possible, &pmu))
            arrput(pmus, pmu);
    if (!names)
        arrput(pmus, ((struct pmu){xstrdup("cpu"), PERF_TYPE_RAW, PMU_CORE, possible}));
    /* A PMU's list may leave out offline CPUs, but a lone PMU serves them when they return. */
    bool alone = pmus_count_core(pmus) == 1;
    ARRAY_EACH(each, pmus)
        if (alone && each->kind == PMU_CORE)
            each->cpus = possible;
    return pmus;
}

void pmus_release(struct pmu **pmus)
{
    ARRAY_EACH(pmu, *pmus)
        free(pmu->name);
    arrfree(*pmus);
}

int pmus_count_core(const struct pmu *pmus)
{
    int count = 0;
    ARRAY_EACH(pmu, pmus)
        count += pmu->kind == PMU_CORE;
    return count;
}

/* Dots are left out: NAME.scale and NAME.unit describe an alias and are not one. */
static bool is_word(const char *text)
{
    return *text && !strpbrk(text, "./");
}

bool pmu_has_alias(const struct pmu *pmu, const char *alias)
{
    return is_word(alias) && has_file(pmu->name, "events/", alias);
}

void pmu_aim(const struct pmu *pmu, struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_RAW)
        attr->type = pmu->type;
    else
        attr->config |= (uint64_t)pmu->type << 32;
}

static bool parse_number(const char *text, int base, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, base);
    return isxdigit((unsigned char)*text) && !*end && !errno;
}

bool parse_raw_code(const char *text, uint64_t *code)
{
    return text[0] == 'r' && parse_number(text + 1, 16, code);
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
    if (!strcmp(name, "config"))
        return &attr->config;
    if (!strcmp(name, "config1"))
        return &attr->config1;
    return strcmp(name, "config2") == 0 ? &attr->config2 : NULL;
}

/* A format such as "config:0-7,32-35" lists the bits that take the value, lowest first. */
static bool set_field(const struct pmu *pmu, const char *term, uint64_t value, struct perf_event_attr *attr)
{
    AUTO_FREE char *format = is_word(term) ? system_read(DEVICES "/%s/format/%s", pmu->name, term) : NULL;
    if (!format)
        return fail_usage("the PMU %s has no event or term '%s'. See events/ and format/ in " DEVICES "/%s",
                          pmu->name, term, pmu->name);
    char *positions = format;
    __u64 *word = config_word(attr, strsep(&positions, ":"));
    struct cpus bits; /* the notation is that of a list of CPUs */
    if (!word || !positions || !cpus_parse(positions, &bits) || cpus_next(&bits, 64) >= 0)
        return fail_usage("the term '%s' of the PMU %s has a format that memgazer cannot set", term,
                          pmu->name);
    CPU_EACH(bit, &bits) {
        *word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
        value >>= 1;
    }
    return !value || fail_usage("the value of '%s' does not fit its %d bits", term, cpus_count(&bits));
}

/* "NAME=VALUE", or a bare NAME for 1. */
static bool set_term(const struct pmu *pmu, char *term, struct perf_event_attr *attr)
{
    const char *name = strsep(&term, "=");
    uint64_t value = 1;
    if (!term && parse_raw_code(name, &value))
        name = "config";
    else if (!term)
        value = 1;
    else if (!parse_number(term, strncmp(term, "0x", 2) == 0 ? 16 : 10, &value))
        return fail_usage("the term '%s' needs a number, not '%s'", name, term);
    __u64 *word = config_word(attr, name);
    if (!word)
        return set_field(pmu, name, value, attr);
    *word = value;
    return true;
}

static bool set_alias(const struct pmu *pmu, const char *alias, struct perf_event_attr *attr)
{
    AUTO_FREE char *terms = system_read(DEVICES "/%s/events/%s", pmu->name, alias);
    for (char *rest = terms; rest;)
        if (!set_term(pmu, strsep(&rest, ","), attr))
            return false;
    return terms != NULL;
}

bool pmu_encode(const struct pmu *pmu, const char *terms, struct perf_event_attr *attr)
{
    attr->type = pmu->type;
    AUTO_FREE char *copy = xstrdup(terms);
    for (char *rest = copy; rest;) {
        char *term = strsep(&rest, ",");
        if (!(pmu_has_alias(pmu, term) ? set_alias(pmu, term, attr) : set_term(pmu, term, attr)))
            return false;
    }
    return true;
}
