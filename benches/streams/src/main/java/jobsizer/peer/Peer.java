package jobsizer.peer;

import java.util.Properties;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;

/** jobsizer's core job in Kafka Streams, as the yardstick for its benchmark. Runs until SIGTERM. */
public final class Peer {
    private Peer() {}

    public static void main(String[] args) {
        if (args.length != 5) {
            System.err.println("usage: java -jar peer.jar BROKERS APP_ID INPUT_TOPIC OUTPUT_TOPIC STATE_DIR");
            System.exit(2);
        }
        KafkaStreams streams = new KafkaStreams(topology(args[2], args[3]), settings(args[0], args[1], args[4]));
        streams.setStateListener((state, previous) -> {
            if (state == KafkaStreams.State.ERROR) {
                // Not exit: the shutdown hook would wait for the thread that is calling us.
                Runtime.getRuntime().halt(1);
            }
        });
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    private static Topology topology(String input, String output) {
        StreamsBuilder builder = new StreamsBuilder();
        builder.addStateStore(store(Sizer.SEEN_JOBS));
        builder.addStateStore(store(Sizer.TASKS));
        builder.stream(input, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .process(Router::new)
                .repartition(Repartitioned.with(Serdes.String(), Observation.serde()).withName("observations"))
                .process(Sizer::new, Sizer.SEEN_JOBS, Sizer.TASKS)
                .to(output, Produced.with(Serdes.String(), Serdes.ByteArray()));
        return builder.build();
    }

    /** Changelogs are on by default. jvm.options has the measurements behind the store type. */
    private static StoreBuilder<KeyValueStore<String, byte[]>> store(String name) {
        return Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(name), Serdes.String(), Serdes.ByteArray());
    }

    private static Properties settings(String brokers, String applicationId, String stateDir) {
        Properties settings = new Properties();
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, brokers);
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, applicationId);
        settings.put(StreamsConfig.STATE_DIR_CONFIG, stateDir);
        settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.AT_LEAST_ONCE);
        // Fewer, larger requests. The kernel sizes the socket buffer better than the 64 KB default.
        settings.put(ConsumerConfig.RECEIVE_BUFFER_CONFIG, -1);
        settings.put(ProducerConfig.BATCH_SIZE_CONFIG, 128 << 10);
        // -Dstreams.NAME=VALUE overrides a setting, to try other tunings without a rebuild.
        String prefix = "streams.";
        for (String name : System.getProperties().stringPropertyNames()) {
            if (name.startsWith(prefix)) {
                settings.put(name.substring(prefix.length()), System.getProperty(name));
            }
        }
        return settings;
    }
}
