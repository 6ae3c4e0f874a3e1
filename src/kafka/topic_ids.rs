//! The id that tells a topic from one that was made again under its name.
//!
//! The rdkafka crate does not wrap librdkafka's `DescribeTopics`, so this calls it directly.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::ClientContext;
use rdkafka::bindings as c;
use rdkafka::client::Client;

/// By the topic's name.
pub type TopicIds = BTreeMap<String, String>;

/// Something of librdkafka's, and the function that frees it.
struct Owned<T>(*mut T, unsafe extern "C" fn(*mut T));

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the pointer came from librdkafka with this function as its destructor, and is freed only here.
            unsafe { self.1(self.0) }
        }
    }
}

/// Asks one broker about distinct topics. Those that do not exist are left out, and so are all on a
/// broker from before Kafka 2.8.
pub fn describe(
    client: &Client<impl ClientContext>,
    broker: i32,
    topics: &[CString],
    timeout: Duration,
) -> Result<TopicIds> {
    let mut names: Vec<*const c_char> = topics.iter().map(|name| name.as_ptr()).collect();
    let (timeout_ms, mut complaint) = (timeout.as_millis() as i32, [0 as c_char; 256]);
    // SAFETY: librdkafka copies the names, and writes no more to `complaint` than its length. All that is
    // read from the answer belongs to `event`, which is checked first and lives to the end of the block.
    unsafe {
        let handle = client.native_ptr();
        let queue = Owned(c::rd_kafka_queue_new(handle), c::rd_kafka_queue_destroy);
        let collection = c::rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), names.len());
        let collection = Owned(collection, c::rd_kafka_TopicCollection_destroy);
        let options = c::rd_kafka_AdminOptions_new(handle, c::rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS);
        let options = Owned(options, c::rd_kafka_AdminOptions_destroy);
        c::rd_kafka_AdminOptions_set_request_timeout(options.0, timeout_ms, complaint.as_mut_ptr(), complaint.len());
        c::rd_kafka_AdminOptions_set_broker(options.0, broker, complaint.as_mut_ptr(), complaint.len());
        c::rd_kafka_DescribeTopics(handle, collection.0, options.0, queue.0);

        let event = Owned(c::rd_kafka_queue_poll(queue.0, 2 * timeout_ms), c::rd_kafka_event_destroy);
        ensure!(!event.0.is_null(), "cannot describe the topics: no answer");
        let text = |pointer| CStr::from_ptr(pointer).to_string_lossy().into_owned();
        ensure!(
            c::rd_kafka_event_error(event.0) == c::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR,
            "cannot describe the topics: {}",
            text(c::rd_kafka_event_error_string(event.0))
        );
        let mut count = 0;
        let list =
            c::rd_kafka_DescribeTopics_result_topics(c::rd_kafka_event_DescribeTopics_result(event.0), &mut count);
        let mut ids = TopicIds::new();
        for topic in (0..count).map(|index| *list.add(index)) {
            let id = c::rd_kafka_TopicDescription_topic_id(topic);
            let bits = (c::rd_kafka_Uuid_most_significant_bits(id), c::rd_kafka_Uuid_least_significant_bits(id));
            if c::rd_kafka_TopicDescription_error(topic).is_null() && bits != (0, 0) {
                ids.insert(text(c::rd_kafka_TopicDescription_name(topic)), format!("{:016x}{:016x}", bits.0, bits.1));
            }
        }
        Ok(ids)
    }
}
