#include "options/members.h"

#include <stdio.h>

#include "base/common.h"

#define QUOTED(number) #number
#define TEXT_OF(number) QUOTED(number)

static bool is_plain(const char *text)
{
    for (const char *next = text; *next; next++)
        if ((unsigned char)*next < ' ')
            return false;
    return *text;
}

static bool remove_ending(char *text, const char *ending)
{
    size_t length = strlen(text), ending_length = strlen(ending);
    if (length <= ending_length || strcmp(text + length - ending_length, ending) != 0)
        return false;
    text[length - ending_length] = 0;
    return true;
}

/* The keys of an object are sorted, so the paths come in order. */
static void add_keys(Members *members, const Json *option, const Json *object, const char *prefix,
                     int depth)
{
    require_option(
        object->kind == JSON_OBJECT && object->child_count > 0 && depth <= MAX_MEMBER_DEPTH, option,
        "false, or an object such as {\"plan\": \"text\"} that nests at most " TEXT_OF(
            MAX_MEMBER_DEPTH) " deep");
    for (const Json *child = object->children; child < object->children + object->child_count;
         child++) {
        require_option(is_plain(child->key), option, "free of empty keys and control characters");
        char *path = allocate(strlen(prefix) + strlen(child->key) + sizeof PATH_SEPARATOR, 1);
        sprintf(path, "%s%s%s", prefix, child->key,
                child->kind == JSON_STRING ? "" : PATH_SEPARATOR);
        if (child->kind != JSON_STRING) {
            add_keys(members, option, child, path, depth + 1);
            continue;
        }
        require_option(members->count < MAX_MEMBERS, option,
                       "at most " TEXT_OF(MAX_MEMBERS) " keys");
        Member *member = &members->items[members->count++];
        *member = (Member){path, child->text};
        if (remove_ending(member->kind, " not null"))
            member->presence = PRESENCE_ALWAYS;
        else if (remove_ending(member->kind, " or null"))
            member->presence = PRESENCE_OR_NULL;
    }
}

Members read_keys(const Json *option)
{
    Members members = {ALLOCATE(Member, MAX_MEMBERS)};
    add_keys(&members, option, option, "", 1);
    return members;
}

Members read_elements(const Json *option)
{
    require_option(option->kind == JSON_ARRAY && option->child_count > 0 &&
                       option->child_count <= MAX_MEMBERS,
                   option, "false, or a list of 1 to " TEXT_OF(MAX_MEMBERS) " values");
    Members members = {ALLOCATE(Member, option->child_count), option->child_count};
    for (int i = 0; i < members.count; i++) {
        char *text = option->children[i].text;
        require_option(text, option, "made of strings, numbers or booleans");
        for (int j = 0; j < i; j++)
            require_option(strcmp(members.items[j].path, text) != 0, option, "free of repeats");
        members.items[i] = (Member){text, "boolean", PRESENCE_ALWAYS};
    }
    return members;
}
