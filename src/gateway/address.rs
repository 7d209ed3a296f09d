//! Telling the internet from this machine and its own networks.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// What IANA reserves for anything but the public internet, with each prefix's length.
const RESERVED: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    // Azure's host agent: a public address that leads to the machine's own hypervisor.
    ([168, 63, 129, 16], 32),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
];

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    !RESERVED.iter().any(|(network, length)| {
        (address.to_bits() ^ u32::from_be_bytes(*network)).leading_zeros() >= *length
    })
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.segments() {
        // NAT64 and 6to4 lead wherever the IPv4 address in them does.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4(embedded(high, low))
        }
        // Teredo and other protocols' own addresses, and the ranges for documentation.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x3fff, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::HostName;

    fn public(spelling: &str) -> bool {
        match spelling.parse().unwrap() {
            HostName::Address(address) => is_public(address),
            HostName::Domain(name) => panic!("{spelling} was taken for the name {name}"),
        }
    }

    #[test]
    fn local_addresses_are_not_public_in_any_spelling() {
        let spellings = "127.0.0.1 127.1 2130706433 0x7f000001 0177.0.0.1 0x7f.1 127.0.0.1. 0 \
            １２７。０。０。１ ⑩.0.0.1 10.1.2.3 172.31.255.255 192.168.1.1 169.254.169.254 \
            0xa9fea9fe 100.100.100.200 168.63.129.16 198.19.0.1 224.0.0.1 255.255.255.255 \
            [::] [::1] ::1 [::ffff:127.0.0.1] [::ffff:a9fe:a9fe] [::127.0.0.1] [::ffff:0:a00:1] \
            [64:ff9b::10.0.0.1] [64:ff9b:1::1] [2002:7f00:1::] [2001::1] [fe80::1] [fec0::1] \
            [fd00:ec2::254] [ff02::1]";
        for spelling in spellings.split_whitespace() {
            assert!(!public(spelling), "{spelling}");
        }
    }

    #[test]
    fn the_neighbours_of_reserved_ranges_are_public() {
        let spellings = "9.255.255.255 11.0.0.0 100.128.0.0 172.15.255.255 172.32.0.0 192.169.0.0 \
            223.255.255.255 [::ffff:11.0.0.1] [64:ff9b::11.0.0.1] [2606:4700::1] [2001:4860::1]";
        for spelling in spellings.split_whitespace() {
            assert!(public(spelling), "{spelling}");
        }
    }
}
