/* The MSPM0G5187, for TI's Arm Clang. */
-uinterruptVectors
--stack_size=1024

MEMORY
{
    FLASH (RX) : origin = 0x00000000, length = 0x00020000
    SRAM (RWX) : origin = 0x20200000, length = 0x00008000
}

SECTIONS
{
    .intvecs : > 0x00000000
    .text : palign(8) {} > FLASH
    .rodata.tvm : palign(8) {} > FLASH
    .rodata : palign(8) {} > FLASH
    .const : palign(8) {} > FLASH
    .cinit : palign(8) {} > FLASH
    .binit : palign(8) {} > FLASH
    .init_array : palign(8) {} > FLASH
    .ARM.exidx : palign(8) {} > FLASH
    .TI.ramfunc : load = FLASH, palign(8), run = SRAM, table(BINIT)

    .bss.noinit.tvm : > SRAM
    .vtable : > SRAM
    .data : > SRAM
    .bss : > SRAM
    .sysmem : > SRAM
    .stack : > SRAM (HIGH)
}
