//! Kafka: clients, topics, the wire formats, and in `service/` the loops of the router and the sizer.

pub mod advice;
pub mod checks;
pub mod client;
pub mod cluster;
pub mod controls;
pub mod headers;
pub mod member;
pub mod observations;
pub mod outbox;
pub mod service;
pub mod settings;
pub mod tail;
pub mod topic_ids;
pub mod topics;
pub mod unfit;
pub mod wire;

/// The partition that Java's default partitioner gives the key `system/task`.
pub fn partition_of(task_key: &str, num_partitions: i32) -> i32 {
    (murmur2::murmur2(task_key.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff) as i32 % num_partitions
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_hash_as_they_do_in_the_java_client() {
        // Kafka's own test vectors: murmur2("21") is -973932308 and murmur2("foobar") is -790332482.
        assert_eq!(super::partition_of("21", 1000), (-973_932_308 & 0x7fff_ffff) % 1000);
        assert_eq!(super::partition_of("foobar", 1000), (-790_332_482 & 0x7fff_ffff) % 1000);
    }
}
