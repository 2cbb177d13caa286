"""The chips, and what each generation has.

Every fact is a row with a column for each generation, here or in a list that `Chip.gen` indexes. Other code
asks for the fact and never for the generation, so a new chip fails at once wherever its column is missing.
"""

from __future__ import annotations

from typing import Final, final

NAMES: Final = ("gfx1030", "gfx1100", "gfx1201")


@final
class Chip:
    """A chip at one wave size. The columns are RDNA 2, RDNA 3 and RDNA 4."""

    def __init__(self, name: str, wave: int = 32) -> None:
        self.name = name
        self.wave = wave
        self.mask_dwords = wave // 32
        self.gen = gen = NAMES.index(name)

        # Arithmetic.
        self.has_sdwa = [True, False, False][gen]  # an extra dword selects bytes or halves of the operands
        self.has_true16 = [False, True, True][gen]  # any encoding can name a VGPR's high half
        self.names_every_half = [False, False, True][gen]  # a listing says v0.l or v0.h, as LLVM 22 does
        self.has_long_dpp = [False, True, True][gen]  # DPP goes with VOP3, not only with the short encodings
        self.has_scalars_with_dpp = [False, False, True][gen]  # as the second source
        self.has_packed_fmac_dpp = [True, False, False][gen]
        self.has_minmax = [False, True, True][gen]  # v_minmax and v_maxmin
        self.has_mixed_sign_dot = [False, True, True][gen]  # v_dot4_i32_iu8, in place of v_dot4_i32_i8
        self.repeats_factors = [False, True, False][gen]  # every 16 lanes hold all of a WMMA's A and B
        self.has_permlane64 = [False, True, True][gen]
        self.permutes_whole_wave = [False, False, True][gen]  # else ds_bpermute stays within 32 lanes
        self.has_scalar_floats = [False, False, True][gen]
        # Two ALUs: wave32 pairs instructions (VOPD), and wave64 runs the simple ones in one cycle.
        self.has_dual_issue = [False, True, True][gen]
        # A pair's halves may read one VGPR together, but the first may not overwrite the second's source.
        self.pairs_share_sources = [False, False, True][gen]
        self.has_delay_alu = [False, True, True][gen]
        self.moves_pairs_by_shift = [True, False, False][gen]  # one 64-bit shift is no dearer than two moves
        # What a wave32 takes to pass the unit for doubles, as LLVM's scheduling models imply.
        self.double_cycles = [16, 32, 32][gen]
        self.vgpr_step = [16, 24, 24][gen] // self.mask_dwords  # VGPRs are allocated this many at a time

        # Memory.
        self.has_architected_scratch = [False, True, True][gen]  # a wave starts with its scratch base set
        self.has_scratch_sum = [False, True, True][gen]  # an access may add a vector and a scalar address
        self.scratch_step = [1024, 256, 256][gen]  # a wave's scratch memory is allocated in these many bytes
        self.flat_offset_bits = [12, 13, 24][gen]  # the signed offset of global and scratch instructions
        self.flat_reach = 1 << self.flat_offset_bits - 1
        self.buffer_reach = [1 << 12, 1 << 12, 1 << 23][gen]  # of a buffer instruction's offset
        self.scalar_offset_bits = [21, 21, 24][gen]  # the signed offset of scalar loads
        self.has_constant_buffer_offset = [True, True, False][gen]  # else the scalar offset is a register
        # An access says who must see it, not which caches it passes.
        self.has_scopes = [False, False, True][gen]
        self.has_split_counters = [False, False, True][gen]  # see `counters`
        self.has_split_barrier = [False, False, True][gen]  # s_barrier_signal, then s_barrier_wait
        self.loads_write_in_order = [True, True, False][gen]
        self.extends_program_counter = [True, True, False][gen]  # else s_getpc_b64 gives only 48 bits
        # A coherent load needs dlc to pass the L1 cache, and a coherent store needs glc.
        self.bypasses_each_cache = [True, False, False][gen]
        self.hangs_on_dlc_store = [True, False, False][gen]
        # RDNA 3's guide allows 63 too, but LLVM and Mesa record hardware faults past 32.
        self.longest_clause = [63, 32, 32][gen]

        # Images.
        # A multisampled image may hold fewer colours than samples, with a mask that says which is whose.
        self.has_fmask = [True, False, False][gen]
        # A sampler's truncation bit also moves a gather's texels.
        self.truncates_gathers = [True, False, False][gen]
        self.rounds_layers = [False, True, True][gen]  # the sampler rounds an array's layer to the nearest
        # The last scattered address may begin a run of the rest.
        self.has_partial_nsa = [False, True, True][gen]

        # Rays.
        self.bvh_width = [4, 4, 8][gen]  # the children of a box node, in the format that RADV builds

        # Stages.
        self.has_packed_local_id = [False, True, True][gen]  # all three in one VGPR
        self.has_ids_in_ttmps = [False, False, True][gen]  # the workgroup's and the wave's, and not in SGPRs
        self.awaits_attribute_stores = [False, False, True][gen]  # the hardware does, before it shades pixels
        self.needs_ngg = [False, True, True][gen]  # a vertex shader must run as a primitive shader
        # Varyings are loaded into a quad's lanes (LDSDIR, VINTERP), not interpolated from LDS (VINTRP).
        self.has_parameter_loads = [False, True, True][gen]
        self.has_compressed_export = [True, False, False][gen]  # a flag says that an export is packed
        self.has_null_export = [True, False, False][gen]
        # The last export must say that exec has the live pixels.
        self.has_valid_mask = [True, False, False][gen]
        self.has_dealloc_message = [False, True, True][gen]
        # A mesh workgroup is launched as a compute one is, and each export names its row of threads.
        self.exports_rows = [False, True, True][gen]
        self.has_rate_width_above = [False, True, True][gen]  # in an exported shading rate, above the height
        self.gives_ids_in_quads = [False, False, True][gen]  # if asked, for a compute shader's derivatives
        self.has_message_returns = [False, True, True][gen]  # the time comes so, and not from s_memrealtime
        self.has_long_cycle_counter = [False, False, True][gen]  # else it has 20 bits

        # Encodings. Bit positions are in `fields`.
        self.has_wide_accesses = [False, False, True][gen]  # vector memory instructions take three dwords
        self.swaps_m0_and_null = [False, True, True][gen]
        # ds_cmpstore's expected value precedes the new one.
        self.compares_first_in_lds = [True, False, False][gen]
        # A bit, and not the scalar base, says whether a scratch access has a VGPR address.
        self.has_scratch_vgpr_bit = [False, True, True][gen]

        # Hazards, which `hazards` describes.
        self.has_nsa_hazard = [True, False, False][gen]
        self.has_forwarding_hazards = [False, True, False][gen]
        self.has_permlane_hazard = [False, True, True][gen]
        self.has_sgpr_hazard = [False, False, True][gen]
