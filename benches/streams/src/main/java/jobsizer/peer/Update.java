package jobsizer.peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.HdrHistogram.AbstractHistogram;

/** A task's advice as JSON. A part with too little evidence is null. */
final class Update {
    private static final JsonFactory JSON = new JsonFactory();
    private static final int MIN_JOBS = 20;
    private static final int MEMORY_PADDING_MB = 250;

    private Update() {}

    static byte[] encode(String taskKey, TaskStats stats) {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(512);
        try (JsonGenerator json = JSON.createGenerator(bytes)) {
            int slash = taskKey.indexOf('/');
            json.writeStartObject();
            json.writeStringField("system", taskKey.substring(0, slash));
            json.writeStringField("task", taskKey.substring(slash + 1));
            json.writeObjectFieldStart("jobs");
            json.writeNumberField("succeeded", stats.succeeded);
            json.writeNumberField("failed", stats.failed);
            json.writeEndObject();
            json.writeObjectFieldStart("percentiles");
            long wallP95 = writePercentiles(json, "wall_s", stats.wallSeconds);
            writePercentiles(json, "memory_mb", stats.memoryMb);
            json.writeEndObject();

            // CRAB's rule: the 95th percentile, and never more than was requested.
            long minutes = (wallP95 + 59) / 60;
            if (stats.requestedWallMinutes > 0) {
                minutes = Math.min(minutes, stats.requestedWallMinutes);
            }
            writeAdvice(json, "wall_time", "estimated_minutes", minutes, stats.wallSeconds);
            long requestMb = stats.memoryMb.getMaxValue() + MEMORY_PADDING_MB;
            writeAdvice(json, "memory", "request_mb", requestMb, stats.memoryMb);
            json.writeEndObject();
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return bytes.toByteArray();
    }

    /** Returns the 95th percentile, to spare the caller another scan of the histogram. */
    private static long writePercentiles(JsonGenerator json, String name, AbstractHistogram values)
            throws IOException {
        if (values.getTotalCount() == 0) {
            json.writeNullField(name);
            return 0;
        }
        long p95 = values.getValueAtPercentile(95);
        json.writeObjectFieldStart(name);
        json.writeNumberField("p50", values.getValueAtPercentile(50));
        json.writeNumberField("p95", p95);
        json.writeNumberField("p99", values.getValueAtPercentile(99));
        json.writeNumberField("max", values.getMaxValue());
        json.writeEndObject();
        return p95;
    }

    private static void writeAdvice(
            JsonGenerator json, String part, String name, long value, AbstractHistogram evidence)
            throws IOException {
        if (evidence.getTotalCount() < MIN_JOBS) {
            json.writeNullField(part);
            return;
        }
        json.writeObjectFieldStart(part);
        json.writeNumberField(name, value);
        json.writeEndObject();
    }
}
