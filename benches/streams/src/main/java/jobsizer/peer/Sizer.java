package jobsizer.peer;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;

/**
 * Counts each job once, and publishes every changed task once a second.
 *
 * <p>Histograms stay live on the heap and are serialised only on that beat. The price is that a
 * crash can lose the last second's jobs from them, as their ids are already marked seen. A clean
 * shutdown stores them, and they show in the task's next update. That favours the peer: closing
 * the gap takes transactions, and a store write for each record.
 */
final class Sizer extends ContextualProcessor<String, Observation, String, byte[]> {
    static final String SEEN_JOBS = "seen-jobs";
    static final String TASKS = "tasks";

    private static final Duration PUBLISH_INTERVAL = Duration.ofSeconds(1);
    private static final byte[] PRESENT = {1};
    /** Two histograms of int values at two digits need at most 60 KB. */
    private static final int SCRATCH_BYTES = 64 << 10;

    private final ByteBuffer scratch = ByteBuffer.allocate(SCRATCH_BYTES);
    private final Map<String, TaskStats> live = new HashMap<>();
    private final Map<String, TaskStats> changed = new HashMap<>();
    private KeyValueStore<String, byte[]> seenJobs;
    private KeyValueStore<String, byte[]> tasks;

    @Override
    public void init(ProcessorContext<String, byte[]> context) {
        super.init(context);
        seenJobs = context.getStateStore(SEEN_JOBS);
        tasks = context.getStateStore(TASKS);
        context.schedule(PUBLISH_INTERVAL, PunctuationType.WALL_CLOCK_TIME, this::publish);
    }

    @Override
    public void process(Record<String, Observation> input) {
        // GlobalJobId is unique across tasks, so the key needs no task name.
        if (seenJobs.putIfAbsent(input.value().jobId(), PRESENT) == null) {
            changed.computeIfAbsent(input.key(), this::load).add(input.value());
        }
    }

    private TaskStats load(String task) {
        TaskStats stats = live.get(task);
        if (stats != null) {
            return stats;
        }
        byte[] stored = tasks.get(task);
        return stored == null ? new TaskStats() : new TaskStats(stored);
    }

    private void publish(long now) {
        changed.forEach((task, stats) -> {
            tasks.put(task, stats.encode(scratch));
            context().forward(new Record<>(task, Update.encode(task, stats), now));
        });
        // A pair of histograms takes over 10 KB, so a task that sat out a beat is left to the store.
        live.clear();
        live.putAll(changed);
        changed.clear();
    }

    @Override
    public void close() {
        changed.forEach((task, stats) -> tasks.put(task, stats.encode(scratch)));
        changed.clear();
        live.clear();
    }
}
