//! Dividing replicas over clusters, with the least movement.

use std::cmp::Reverse;

use crate::model::Division;

/// One cluster's part. A list of them is in name order, which breaks ties.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Share {
    pub replicas: u32,
    /// It is never given more than this, nor cut to fewer than `least`.
    pub most: u32,
    pub least: u32,
}

/// Brings the shares' sum to `total`, as far as their bounds allow. Growing shrinks no share, and shrinking grows none.
pub fn divide(division: Division, shares: &mut [Share], total: u32) {
    let sum: u64 = shares.iter().map(|share| u64::from(share.replicas)).sum();
    let is_growing = sum < u64::from(total);
    let bounds = |share: &Share| match is_growing {
        true => (share.replicas, share.most.max(share.replicas)),
        false => (share.least.min(share.replicas), share.replicas),
    };
    let bounds: Vec<(u32, u32)> = shares.iter().map(bounds).collect();
    let divided =
        if division == Division::ByFreeCapacity { in_proportion(&bounds, total) } else { evenly(&bounds, total) };
    shares.iter_mut().zip(divided).for_each(|(share, replicas)| share.replicas = replicas);
}

/// Finds the highest level to which every share can be brought within its bounds, and gives out the rest one each.
fn evenly(bounds: &[(u32, u32)], total: u32) -> Vec<u32> {
    let sum_at = |level: u32| bounds.iter().map(|(least, most)| u64::from(level.clamp(*least, *most))).sum::<u64>();
    let (mut level, mut too_high) = (0, total.saturating_add(1));
    while too_high - level > 1 {
        let middle = level + (too_high - level) / 2;
        if sum_at(middle) <= u64::from(total) { level = middle } else { too_high = middle }
    }
    let mut rest = u64::from(total).saturating_sub(sum_at(level));
    let share = |(least, most): &(u32, u32)| {
        let one_more = rest > 0 && (*least..*most).contains(&level);
        rest -= u64::from(one_more);
        level.clamp(*least, *most) + u32::from(one_more)
    };
    bounds.iter().map(share).collect()
}

/// What is above the lower bounds goes in proportion to the room above each, rounded by largest remainder.
fn in_proportion(bounds: &[(u32, u32)], total: u32) -> Vec<u32> {
    let rooms = || bounds.iter().map(|(least, most)| u64::from(most - least));
    let all_room = rooms().sum::<u64>().max(1);
    let floor: u64 = bounds.iter().map(|(least, _)| u64::from(*least)).sum();
    let amount = u64::from(total).saturating_sub(floor).min(rooms().sum());
    let mut parts: Vec<u64> = rooms().map(|room| amount * room / all_room).collect();
    let mut by_remainder: Vec<_> =
        rooms().enumerate().map(|(index, room)| (Reverse(amount * room % all_room), index)).collect();
    by_remainder.sort_unstable();
    let rest = amount - parts.iter().sum::<u64>();
    by_remainder.iter().take(rest as usize).for_each(|(_, index)| parts[*index] += 1);
    bounds.iter().zip(parts).map(|((least, _), part)| least + part as u32).collect()
}

#[cfg(test)]
mod tests {
    use super::{Division::*, *};

    #[test]
    fn replicas_are_divided_with_the_least_movement() {
        const ANY: u32 = u32::MAX;
        for (rule, division, had_and_most, total, expected) in [
            ("even, with ties by name", Even, &[(0, ANY), (0, ANY), (0, ANY)][..], 7, &[3, 2, 2][..]),
            ("even, as far as each has room", Even, &[(0, 1), (0, 9), (0, 9)], 8, &[1, 4, 3]),
            ("growing raises the lowest, and shrinks none", Even, &[(5, 9), (0, 9), (1, 9)], 9, &[5, 2, 2]),
            ("shrinking lowers the highest", Even, &[(5, 9), (1, 9), (3, 9)], 5, &[2, 1, 2]),
            ("a cluster that has shrunk keeps what it has", Even, &[(4, 1), (0, 9)], 6, &[4, 2]),
            ("in proportion to room", ByFreeCapacity, &[(0, 12), (0, 8), (0, 4)], 12, &[6, 4, 2]),
            ("only what is missing, by largest remainder", ByFreeCapacity, &[(6, 12), (4, 8)], 12, &[7, 5]),
            ("what does not fit has no place", ByFreeCapacity, &[(0, 5), (0, 3)], 12, &[5, 3]),
            ("shrinking keeps the proportions", ByFreeCapacity, &[(6, 12), (4, 8), (2, 4)], 6, &[3, 2, 1]),
            ("with no room at all", ByFreeCapacity, &[(0, 0)], 3, &[0]),
        ] {
            let mut shares =
                Vec::from_iter(had_and_most.iter().map(|&(replicas, most)| Share { replicas, most, least: 0 }));
            divide(division, &mut shares, total);
            assert_eq!(Vec::from_iter(shares.iter().map(|share| share.replicas)), expected, "{rule}");
        }
    }
}
