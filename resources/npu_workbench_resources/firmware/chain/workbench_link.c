/* A frame is COBS(message, CRC-32) and a zero. Both directions work a byte at a time, so the
 * length of a message costs no memory. Numbers are little-endian. */
#include "workbench_link.h"

enum { DESCRIPTION = 1, SAMPLE = 2, RESULT = 3, TEXT = 4, WINDOW = 5 };
enum { HELLO = 0x81, RUN = 0x82, PUSH = 0x83, PUSH_AFRESH = 0x84 };

#define VERSION 1
#define FULL_BLOCK 254
#define CRC_RESIDUE 0x2144DF1CUL /* the CRC of any message followed by its own CRC */
#define CRC_LENGTH 4
#define HELLO_LENGTH 2
#define RUN_HEADER_LENGTH 5

typedef union {
    float value;
    uint32_t bits;
} float_bits;

/* zlib's CRC-32, four bits at a time. */
static uint32_t crc_with(uint32_t crc, uint_least8_t byte)
{
    static const uint32_t table[16] = {
        0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4,
        0x4DB26158, 0x5005713C, 0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C,
        0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C,
    };
    crc = ~crc ^ byte;
    crc = (crc >> 4) ^ table[crc & 15];
    return ~((crc >> 4) ^ table[crc & 15]);
}

static void send_block(wb_sender *sender)
{
    sender->put((uint_least8_t)(sender->block_length + 1));
    for (uint_least8_t i = 0; i < sender->block_length; ++i) {
        sender->put(sender->block[i]);
    }
    sender->block_length = 0;
}

static void add_byte(wb_sender *sender, uint32_t low_bits)
{
    const uint_least8_t byte = (uint_least8_t)(low_bits & 0xFF);
    sender->crc = crc_with(sender->crc, byte);
    if (byte) {
        sender->block[sender->block_length++] = byte;
    }
    if (!byte || sender->block_length == FULL_BLOCK) {
        send_block(sender);
    }
}

static void add_word(wb_sender *sender, uint32_t word)
{
    for (int shift = 0; shift < 32; shift += 8) {
        add_byte(sender, word >> shift);
    }
}

static void add_floats(wb_sender *sender, const float *values, uint32_t count)
{
    for (uint32_t i = 0; i < count; ++i) {
        const float_bits number = {values[i]};
        add_word(sender, number.bits);
    }
}

static void add_text(wb_sender *sender, const char *text)
{
    for (; *text; ++text) {
        add_byte(sender, (uint32_t)*text);
    }
}

static void add_ended_text(wb_sender *sender, const char *text)
{
    add_text(sender, text);
    add_byte(sender, 0);
}

static void begin(wb_sender *sender, uint_least8_t kind, uint32_t number)
{
    sender->crc = 0;
    add_byte(sender, kind);
    add_word(sender, number);
    add_word(sender, (uint32_t)sender->time);
    add_word(sender, (uint32_t)(sender->time >> 32));
}

static void end(wb_sender *sender)
{
    add_word(sender, sender->crc);
    send_block(sender);
    sender->put(0);
}

static void end_with_stages(wb_sender *sender, const uint32_t *stage_ticks)
{
    for (uint_least8_t i = 0; i < sender->description->stage_count; ++i) {
        add_word(sender, stage_ticks[i]);
    }
    end(sender);
}

void wb_send_description(wb_sender *sender)
{
    const wb_description *board = sender->description;
    sender->put(0); /* ends a frame that a reset has cut short */
    begin(sender, DESCRIPTION, sender->sequence);
    add_byte(sender, VERSION);
    add_byte(sender, (uint32_t)board->clock);
    add_word(sender, board->ticks_per_second);
    add_floats(sender, &board->rate, 1);
    add_byte(sender, board->signal_count);
    add_byte(sender, board->stage_count);
    for (uint_least8_t i = 0; i < board->signal_count; ++i) {
        add_byte(sender, (uint32_t)board->signals[i].role);
        add_word(sender, board->signals[i].size);
    }
    add_ended_text(sender, board->device);
    add_ended_text(sender, board->model_hash);
    for (uint_least8_t i = 0; i < board->signal_count; ++i) {
        add_ended_text(sender, board->signals[i].name);
        add_ended_text(sender, board->signals[i].unit);
    }
    for (uint_least8_t i = 0; i < board->stage_count; ++i) {
        add_ended_text(sender, board->stages[i]);
    }
    if (board->most_pushed) {
        add_word(sender, board->raw_channels);
        add_word(sender, board->most_pushed);
    }
    end(sender);
}

static void end_with_signals(wb_sender *sender, const float *values, const uint32_t *stage_ticks)
{
    for (uint_least8_t i = 0; i < sender->description->signal_count; ++i) {
        add_floats(sender, values, sender->description->signals[i].size);
        values += sender->description->signals[i].size;
    }
    end_with_stages(sender, stage_ticks);
}

void wb_send_sample(wb_sender *sender, const float *values, const uint32_t *stage_ticks)
{
    begin(sender, SAMPLE, sender->sequence++);
    end_with_signals(sender, values, stage_ticks);
}

void wb_send_window(
    wb_sender *sender, uint32_t number, const float *values, const uint32_t *stage_ticks)
{
    begin(sender, WINDOW, number);
    if (values) {
        end_with_signals(sender, values, stage_ticks);
    } else {
        end(sender);
    }
}

void wb_send_result(
    wb_sender *sender, uint32_t number, const float *outputs, const uint32_t *stage_ticks)
{
    begin(sender, RESULT, number);
    for (uint_least8_t i = 0; i < sender->description->signal_count; ++i) {
        const wb_signal *signal = &sender->description->signals[i];
        if (signal->role == WB_OUTPUT || signal->role == WB_SCORE) {
            add_floats(sender, outputs, signal->size);
            outputs += signal->size;
        }
    }
    end_with_stages(sender, stage_ticks);
}

void wb_send_text(wb_sender *sender, const char *text)
{
    begin(sender, TEXT, sender->sequence);
    add_text(sender, text);
    end(sender);
}

/* After its kind, a request is read as words: a number, the inputs, the CRC. */
static void take_byte(wb_receiver *receiver, uint_least8_t byte)
{
    const uint32_t position = receiver->length++;
    const uint32_t room = receiver->kind == RUN ? receiver->input_count : receiver->push_count;
    receiver->crc = crc_with(receiver->crc, byte);
    receiver->word = (receiver->word >> 8) | ((uint32_t)byte << 24);
    if (position == 0) {
        receiver->kind = byte;
    } else if (position == 4) {
        receiver->number = receiver->word;
    } else if (position % 4 == 0 && position / 4 - 2 < room) {
        float_bits number;
        number.bits = receiver->word;
        receiver->inputs[position / 4 - 2] = number.value;
    }
}

static wb_request finished_request(wb_receiver *receiver)
{
    if (receiver->block_left || receiver->crc != CRC_RESIDUE) {
        return WB_NOTHING;
    }
    const uint32_t length = receiver->length - CRC_LENGTH;
    if (receiver->kind == HELLO && length == HELLO_LENGTH) {
        return receiver->number & 0xFF ? WB_HELLO_AND_STREAM : WB_HELLO_AND_WAIT;
    }
    const uint32_t count = (length - RUN_HEADER_LENGTH) / 4;
    if (length != RUN_HEADER_LENGTH + 4 * count) {
        return WB_NOTHING;
    }
    if ((receiver->kind == PUSH || receiver->kind == PUSH_AFRESH) && count <= receiver->push_count) {
        receiver->pushed = count;
        return receiver->kind == PUSH ? WB_PUSH : WB_PUSH_AFRESH;
    }
    return receiver->kind == RUN && count == receiver->input_count ? WB_RUN : WB_NOTHING;
}

wb_request wb_receive(wb_receiver *receiver, uint_least8_t byte)
{
    if (byte == 0) {
        const wb_request request = finished_request(receiver);
        receiver->length = receiver->crc = 0;
        receiver->block_left = receiver->owes_zero = 0;
        return request;
    }
    if (receiver->block_left) {
        --receiver->block_left;
        take_byte(receiver, byte);
    } else {
        if (receiver->owes_zero) {
            take_byte(receiver, 0);
        }
        receiver->block_left = (uint_least8_t)(byte - 1);
        receiver->owes_zero = receiver->block_left != FULL_BLOCK;
    }
    return WB_NOTHING;
}
