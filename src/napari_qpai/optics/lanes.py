"""The Monte Carlo kernel: many photons in step, in loops that LLVM turns into vector instructions.

All lanes live in one flat array with constant offsets, so that the compiler can see that nothing overlaps.
Steps have the same mean length everywhere (Woodcock tracking), and absorption lowers a photon's weight.
"""

from typing import Any

import numpy as np

from napari_qpai.core.arrays import Array
from napari_qpai.core.threads import kernel

f32, u32, i32 = np.float32, np.uint32, np.int32
LANES = 128
Z, Y, X, DZ, DY, DX, PROBE, WEIGHT, SCORE, SURVIVAL, RARITY, FLIGHT, COSINE, P, Q, END = range(0, 16 * LANES, LANES)
PHOTON_FIELDS = 8  # Z to WEIGHT
S0, S1, S2, S3, VOXEL = range(0, 5 * LANES, LANES)
STEPS_BETWEEN_REFILLS = 8
WAITING_ROOM = 16384
MOST_COPIES = 16
ZERO, HALF, ONE, TWO = f32(0), f32(0.5), f32(1), f32(2)

inline = kernel(inline="always", fastmath=True)


@inline
def _random_bits(ints: Array, i: int) -> Any:
    """xoshiro128++ (Blackman and Vigna), with one state for each lane."""
    a, b, c, d = ints[S0 + i], ints[S1 + i], ints[S2 + i], ints[S3 + i]
    total = u32(a + d)
    bits = u32(u32(u32(total << u32(7)) | u32(total >> u32(25))) + a)
    c, d = u32(c ^ a), u32(d ^ b)
    ints[S0 + i], ints[S1 + i] = u32(a ^ d), u32(b ^ c)
    ints[S2 + i] = u32(c ^ u32(b << u32(9)))
    ints[S3 + i] = u32(u32(d << u32(11)) | u32(d >> u32(21)))
    return bits


@inline
def _unit(bits: Any) -> Any:
    """The top 23 bits as a number strictly between 0 and 1."""
    return (f32(i32(bits >> u32(9))) + HALF) * f32(2.0**-23)


@inline
def _uniform(ints: Array, i: int) -> Any:
    return _unit(_random_bits(ints, i))


@inline
def _log(x: Any) -> Any:
    """The exponent from the bits, and the mantissa's logarithm from the series of artanh."""
    bits = f32(x).view(np.int32)
    exponent = i32(i32(bits - i32(0x3F3504F3)) >> i32(23))
    mantissa = i32(bits - i32(exponent << i32(23))).view(np.float32)
    s = (mantissa - ONE) / (mantissa + ONE)
    q = s * s
    return f32(exponent) * f32(0.69314718) + s * (TWO + q * (f32(2 / 3) + q * (f32(2 / 5) + q * f32(2 / 7))))


@inline
def _on_circle(u: Any) -> tuple[Any, Any]:
    """Cosine and sine of 2π(u − ½), from the Taylor series of half that angle."""
    h = f32(np.pi) * (u - HALF)
    q = h * h
    sine = h * (ONE - q * (f32(1 / 6) - q * (f32(1 / 120) - q * (f32(1 / 5040) - q * f32(1 / 362880)))))
    cosine = ONE - q * (HALF - q * (f32(1 / 24) - q * (f32(1 / 720) - q * (f32(1 / 40320) - q * f32(1 / 3628800)))))
    return cosine * cosine - sine * sine, TWO * sine * cosine


@inline
def draw(lanes: Array, ints: Array) -> None:
    """A flight's length, a number for the deflection, and an azimuth from the bits that those two leave over.

    Here and below, several short loops beat one long one: the processor can overlap their iterations.
    """
    for i in range(LANES):
        first, second = _random_bits(ints, i), _random_bits(ints, i)
        lanes[FLIGHT + i], lanes[COSINE + i] = _unit(first), _unit(second)
        lanes[P + i] = _unit(u32(u32(first << u32(23)) | u32(u32(second << u32(23)) >> u32(9))))
    for i in range(LANES):
        lanes[FLIGHT + i] = -_log(lanes[FLIGHT + i])
    for i in range(LANES):
        lanes[P + i], lanes[Q + i] = _on_circle(lanes[P + i])


@inline
def move(lanes: Array, ints: Array, step: Any, box: Any, counts: Any, strides: Any, reach: Any) -> None:
    """Fly to the next collision, and find its voxel. Positions are in voxels, and `step` is the mean flight."""
    (z0, y0, x0, z1, y1, x1), (nz, ny, nx) = box, counts
    for i in range(LANES):
        length = lanes[FLIGHT + i]
        z = lanes[Z + i] + lanes[DZ + i] * length * step[0]
        y = lanes[Y + i] + lanes[DY + i] * length * step[1]
        x = lanes[X + i] + lanes[DX + i] * length * step[2]
        lanes[Z + i], lanes[Y + i], lanes[X + i] = z, y, x
        inside = (z >= z0) & (z < z1) & (y >= y0) & (y < y1) & (x >= x0) & (x < x1)
        weight = lanes[WEIGHT + i] if inside else ZERO
        lanes[WEIGHT + i] = weight
        seen = (z < nz) & (y >= ZERO) & (y < ny) & (x >= ZERO) & (x < nx) & (abs(y - lanes[PROBE + i]) < reach)
        lanes[SCORE + i] = weight if seen else ZERO
        iz = i32(min(max(z, ZERO), nz - HALF))
        iy = i32(min(max(y, ZERO), ny - HALF))
        ix = i32(min(max(x, ZERO), nx - HALF))
        ints[VOXEL + i] = u32(iz * strides[0] + iy * strides[1] + ix * strides[2])


@inline
def scatter(lanes: Array, g: Any) -> None:
    """Absorb, then turn by a Henyey-Greenstein angle unless the collision is a null one."""
    bend, base = HALF * g * (ONE + g * g), HALF * g * (f32(3) - g * g)
    for i in range(LANES):
        lanes[WEIGHT + i] *= lanes[SURVIVAL + i]
        t = min(TWO * lanes[COSINE + i] * lanes[RARITY + i] - ONE, ONE)  # 1 goes straight on
        # The inverse distribution function, rearranged so that it holds at g = 0 too.
        d = ONE + g * t
        lanes[COSINE + i] = min((t * (ONE + g * g) + bend * t * t + base) / (d * d), ONE)
    for i in range(LANES):
        sine = np.sqrt(max(ONE - lanes[COSINE + i] * lanes[COSINE + i], ZERO))
        lanes[P + i] *= sine
        lanes[Q + i] *= sine
    for i in range(LANES):
        p, q, cosine = lanes[P + i], lanes[Q + i], lanes[COSINE + i]
        # Reflect (p, q, ±cosine) in the plane that takes the z axis to the old direction.
        z, y, x = lanes[DZ + i], lanes[DY + i], lanes[DX + i]
        sign = ONE if z >= ZERO else -ONE
        lean = p * x + q * y
        along = cosine - lean / (ONE + abs(z))
        z, y, x = cosine * z - sign * lean, q + along * y, p + along * x
        norm = f32(1.5) - HALF * (z * z + y * y + x * x)
        lanes[DZ + i], lanes[DY + i], lanes[DX + i] = z * norm, y * norm, x * norm


@kernel(fastmath=True)
def trace(
    rays: Array, seeds: Array, voxels: Array, step: Any, box: Any, counts: Any, g: Any, reach: Any, escaped: Array
) -> Array:
    """Sum the photons' weights at their collisions in each voxel, within `reach` of their probe in y.

    `voxels` has rows of survival, 1 / chance of scattering, and window weight: a photon far below that
    weight plays roulette, and one far above it splits. `escaped` gains the weight lost through the top and
    through the bottom, if it has room for those two numbers.
    """
    tally = np.zeros(len(voxels))
    lanes = np.zeros(END, np.float32)
    ints = np.zeros(VOXEL + LANES, np.uint32)
    ints[:VOXEL] = seeds
    waiting = np.empty((WAITING_ROOM, PHOTON_FIELDS), np.float32)
    strides = (i32(int(counts[1]) * int(counts[2])), i32(counts[2]), i32(1))
    launched = queued = 0
    alive = True
    while alive:
        alive = False
        for i in range(LANES):
            weight, window = lanes[WEIGHT + i], voxels[ints[VOXEL + i], 2]
            if ZERO < weight < HALF * window:
                lanes[WEIGHT + i] = weight = window if _uniform(ints, i) * window < weight else ZERO
            elif weight > TWO * window > ZERO and queued < WAITING_ROOM - MOST_COPIES:
                copies = int(min(weight / window, MOST_COPIES))
                lanes[WEIGHT + i] = weight / f32(copies)
                for _ in range(copies - 1):
                    for field in range(PHOTON_FIELDS):
                        waiting[queued, field] = lanes[field * LANES + i]
                    queued += 1
            elif ZERO < weight < -window:  # a negative window asks for roulette alone
                lanes[WEIGHT + i] = weight = -TWO * window if _uniform(ints, i) * -TWO * window < weight else ZERO
            if weight == ZERO and queued:
                queued -= 1
                for field in range(PHOTON_FIELDS):
                    lanes[field * LANES + i] = waiting[queued, field]
            elif weight == ZERO and launched < len(rays):
                for field in range(PHOTON_FIELDS - 1):
                    lanes[field * LANES + i] = rays[launched, field]
                lanes[WEIGHT + i] = ONE
                launched += 1
            alive |= lanes[WEIGHT + i] > ZERO
        for _ in range(STEPS_BETWEEN_REFILLS):
            if len(escaped):
                lanes[RARITY:FLIGHT] = lanes[WEIGHT:SCORE]  # free until the voxels are read
            draw(lanes, ints)
            move(lanes, ints, step, box, counts, strides, reach)
            if len(escaped):
                for i in range(LANES):
                    escaped[0] += lanes[RARITY + i] * (lanes[Z + i] < box[0])
                    escaped[1] += lanes[RARITY + i] * (lanes[Z + i] >= box[3])
            for i in range(LANES):
                voxel = ints[VOXEL + i]
                tally[voxel] += lanes[SCORE + i]
                lanes[SURVIVAL + i], lanes[RARITY + i] = voxels[voxel, 0], voxels[voxel, 1]
            scatter(lanes, g)
    return tally
