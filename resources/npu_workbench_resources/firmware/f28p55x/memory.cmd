/* The F28P550SJ, running from flash. Addresses and lengths count 16-bit words. */
MEMORY
{
    ENTRY  : origin = 0x080000, length = 0x000002
    FLASH  : origin = 0x080002, length = 0x087FFE
    STACK  : origin = 0x000400, length = 0x0003F8
    RAMLS  : origin = 0x008000, length = 0x004000
    RAMGS  : origin = 0x00C000, length = 0x008000
    RAMLS8 : origin = 0x014000, length = 0x004000
    RESET  : origin = 0x3FFFC0, length = 0x000002
}

SECTIONS
{
    /* The NPU reaches global shared RAM, and not the CPU's local RAM. */
    .bss.noinit.tvm : > RAMGS
    .rodata.tvm : > FLASH, ALIGN(8)

    codestart : > ENTRY
    .text : > FLASH, ALIGN(8)
    .const : > FLASH, ALIGN(8)
    .cinit : > FLASH, ALIGN(8)
    .switch : > FLASH, ALIGN(8)
    .init_array : > FLASH, ALIGN(8)
    .reset : > RESET, TYPE = DSECT

    .stack : > STACK
    .data : > RAMLS
    .sysmem : > RAMLS
    .bss : >> RAMLS | RAMLS8 | RAMGS

    /* Device_init copies these by the symbols' names. */
    .TI.ramfunc : LOAD = FLASH, RUN = RAMLS, ALIGN(8),
        LOAD_START(RamfuncsLoadStart), LOAD_SIZE(RamfuncsLoadSize), RUN_START(RamfuncsRunStart)
}
