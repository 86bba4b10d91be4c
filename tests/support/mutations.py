"""Seeded damage to bytes, to JSON and to protobuf messages."""

import re
from copy import deepcopy

_INTEGERS = (0, 1, -1, 2, 3, 7, -9, 64, 255, 2**16, 2**31 - 1, -(2**31), 2**40, 2**63 - 1)
_REALS = (0.0, -1.0, 0.5, 1e30, 1e-30, float("inf"), float("nan"))
_WORDS = (b"", b"-1", b"0", b"nan", b"inf", b"1e999", b"9" * 5000, b"true", b"[]", b"{}", b'""')
_MARKS = (b"\0", b"\n", b"\r", b'"', b",", b"\xff", b"\xff\xff\xff\x7f", "²".encode(), b"[" * 2000)


def mutated(data, random):
    data = bytearray(data)
    for _ in range(random.randint(1, 3)):
        # Headers and trailers hold most of a binary file's structure.
        places = (random.randrange(len(data) + 1), random.randrange(128), len(data) - 128)
        at = max(random.choice(places[:2]) if random.random() < 0.9 else places[2], 0)
        end = at + random.randint(1, 24)
        match random.randrange(8):
            case 0 | 1:
                data[at : at + 1] = random.randbytes(1)
            case 2:
                del data[at : random.choice([end, end, None])]
            case 3:
                data[random.randrange(len(data) + 1) : 0] = data[at:end]
            case 4:
                mark = random.choice(_MARKS)
                data[at : at + random.choice([0, len(mark)])] = mark
            case _ if words := [each.span() for each in re.finditer(rb"[\w.]+", data)]:
                word, other = slice(*random.choice(words)), slice(*random.choice(words))
                number = b"%d" % random.choice(_INTEGERS)
                data[word] = random.choice([random.choice(_WORDS), number, data[other]])
    return bytes(data)


def mutate_tree(tree, random):
    """One value of nested lists and dicts changes, mostly within its type."""
    places = list(_places_in(tree))
    holder, key = random.choice(places)
    value = holder[key]
    if isinstance(value, bool):
        holder[key] = not value
    elif isinstance(value, int):
        holder[key] = random.choice([value + 1, value - 1, random.choice(_INTEGERS), 2**70])
    elif isinstance(value, float):
        holder[key] = random.choice(_REALS[:-2])
    elif isinstance(value, list):
        holder[key] = random.choice([value[1:], value + value[:1], value[::-1]])
    else:
        alike = [h[k] for h, k in places if type(h[k]) is type(value)]
        holder[key] = deepcopy(random.choice(alike))


def _places_in(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)):
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from _places_in(tree[key])


def mutate_message(message, random):
    """It still parses, and so gets further than damaged bytes do."""
    fields = list(_fields_in(message))
    holder, field, content = random.choice(fields)
    values = content if field.is_repeated else [content]
    at = random.randrange(len(values))
    if random.random() < 0.2 or field.message_type:
        if field.is_repeated:
            del content[at]
        else:
            holder.ClearField(field.name)
        return
    if isinstance(values[at], str | bytes):
        alike = [c[0] if f.is_repeated else c for _, f, c in fields if f.type == field.type]
        value = random.choice(alike)
    elif field.enum_type:
        value = random.choice(field.enum_type.values).number
    elif isinstance(values[at], float):
        value = random.choice(_REALS)
    else:
        value = random.choice(_INTEGERS[: -2 if field.cpp_type == field.CPPTYPE_INT32 else None])
    if field.is_repeated:
        content[at] = value
    else:
        setattr(holder, field.name, value)


def _fields_in(message):
    for field, content in message.ListFields():
        yield message, field, content
        if field.message_type:
            for inner in content if field.is_repeated else [content]:
                yield from _fields_in(inner)
