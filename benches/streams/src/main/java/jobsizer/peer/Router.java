package jobsizer.peer;

import java.io.IOException;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns the ads of finished jobs into observations keyed by task, and drops the rest. */
final class Router extends ContextualProcessor<byte[], byte[], String, Observation> {
    private static final Logger LOG = LoggerFactory.getLogger(Router.class);

    private long malformed;

    @Override
    public void process(Record<byte[], byte[]> input) {
        if (input.value() == null) {
            return;
        }
        JobAd ad;
        try {
            ad = JobAd.parse(input.value());
        } catch (IOException error) {
            malformed++;
            // Powers of two only, so that a flood of bad records is not a flood of log lines.
            if (Long.bitCount(malformed) == 1) {
                LOG.warn("{} malformed records so far: {}", malformed, error.getMessage());
            }
            return;
        }
        if (ad.isFinishedJobOfATask()) {
            context().forward(new Record<>(ad.taskKey(), ad.observation(), input.timestamp()));
        }
    }
}
