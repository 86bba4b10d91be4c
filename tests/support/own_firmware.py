"""Firmware as a user writes it: its own packed struct and CRC, and no model."""

import subprocess

from npu_workbench.codegen.host import find_compiler

SAMPLES_A_FRAME = 4
SOURCE = r"""
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define BATCH 4

typedef struct { float ax, ay, az; } reading_t;

typedef struct __attribute__((packed)) {
    uint16_t magic;      // 0xA55A
    uint8_t sequence;
    uint16_t battery;    /* mV */
    reading_t readings[BATCH];
    uint16_t crc;
} packet_t;

static uint16_t crc_of(const uint8_t *bytes, size_t count) {
    uint16_t crc = 0xFFFF;
    while (count--) {
        crc ^= *bytes++;
        for (int bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >> 1) ^ 0xA001 : crc >> 1;
    }
    return crc;
}

int main(void) {
    packet_t packet = {.magic = 0xA55A, .battery = 3300};
    while (fread(packet.readings, sizeof packet.readings, 1, stdin)) {
        packet.crc = crc_of((uint8_t *)&packet + 2, offsetof(packet_t, crc) - 2);
        fwrite(&packet, sizeof packet, 1, stdout);
        fflush(stdout);
        packet.sequence++;
    }
}
"""


def build(folder):
    """The program reads its sensor from standard input, as rows of three floats."""
    (folder / "sensor.c").write_text(SOURCE)
    subprocess.run([*find_compiler(), "-o", folder / "sensor", folder / "sensor.c"], check=True)
    return folder / "sensor"


def output_of(program, rows):
    sensor = rows.astype("<f4").tobytes()
    return subprocess.run([program], input=sensor, capture_output=True, check=True).stdout
