/* Arm's MPS2 board with a Cortex-M4, as QEMU has it, held to the memory of a common microcontroller. */
MEMORY {
    flash (rx) : ORIGIN = 0x00000000, LENGTH = DEFINED(flash_bytes) ? flash_bytes : 1M
    ram (rw) : ORIGIN = 0x20000000, LENGTH = DEFINED(ram_bytes) ? ram_bytes : 256K
}

ENTRY(reset)

SECTIONS {
    .text : {
        flash_start = .;
        KEEP(*(.vectors))
        *(.text* .rodata*)
    } > flash
    .ARM.exidx : { *(.ARM.exidx*) } > flash
    .data : ALIGN(8) {
        data_start = .;
        *(.data*)
        data_end = .;
    } > ram AT > flash
    data_image = LOADADDR(.data);
    .bss : {
        *(.bss* COMMON)
        . = ALIGN(8);
        end = .;
    } > ram
    stack_top = ORIGIN(ram) + LENGTH(ram);
}
