package jobsizer.peer;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** What crosses the repartition topic for one finished job. A measurement that is unknown is -1. */
record Observation(
        String jobId,
        boolean succeeded,
        long endTime,
        int wallSeconds,
        int cpuSeconds,
        int memoryMb,
        int cores,
        int requestedMemoryMb,
        int requestedWallMinutes,
        int diskMb,
        int requestedDiskMb,
        int inputMb,
        String account) {

    static final int UNKNOWN = -1;
    private static final int FIXED_BYTES = 1 + Long.BYTES + 10 * Integer.BYTES;

    static Serde<Observation> serde() {
        return Serdes.serdeFrom((topic, value) -> value.encode(), (topic, bytes) -> decode(bytes));
    }

    private byte[] encode() {
        byte[] id = jobId.getBytes(StandardCharsets.UTF_8);
        byte[] accountBytes = account.getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.allocate(FIXED_BYTES + id.length + accountBytes.length)
                .putInt(id.length)
                .put((byte) (succeeded ? 1 : 0))
                .putLong(endTime)
                .putInt(wallSeconds)
                .putInt(cpuSeconds)
                .putInt(memoryMb)
                .putInt(cores)
                .putInt(requestedMemoryMb)
                .putInt(requestedWallMinutes)
                .putInt(diskMb)
                .putInt(requestedDiskMb)
                .putInt(inputMb)
                .put(id)
                .put(accountBytes)
                .array();
    }

    private static Observation decode(byte[] bytes) {
        ByteBuffer in = ByteBuffer.wrap(bytes);
        int idEnd = FIXED_BYTES + in.getInt();
        return new Observation(
                new String(bytes, FIXED_BYTES, idEnd - FIXED_BYTES, StandardCharsets.UTF_8),
                in.get() == 1,
                in.getLong(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                in.getInt(),
                new String(bytes, idEnd, bytes.length - idEnd, StandardCharsets.UTF_8));
    }
}
