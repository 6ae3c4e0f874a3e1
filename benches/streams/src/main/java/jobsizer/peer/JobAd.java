package jobsizer.peer;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParseException;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import java.io.IOException;

/** The attributes of an HTCondor job ad that sizing needs. A number that is absent is NaN. */
final class JobAd {
    private static final JsonFactory JSON =
            JsonFactory.builder().enable(StreamReadFeature.USE_FAST_DOUBLE_PARSER).build();
    private static final int REMOVED = 3;
    private static final int COMPLETED = 4;

    private String jobId;
    private String wmagentTask;
    private String crabTask;
    private String owner;
    private String group;
    private double diskKib = Double.NaN;
    private double requestDiskKib = Double.NaN;
    private double inputMb = Double.NaN;
    private double status = Double.NaN;
    private double exitCode = Double.NaN;
    private double completionDate = Double.NaN;
    private double startDate = Double.NaN;
    private double wallSeconds = Double.NaN;
    private double userCpu = Double.NaN;
    private double systemCpu = Double.NaN;
    private double residentKib = Double.NaN;
    private double cpusProvisioned = Double.NaN;
    private double requestCpus = Double.NaN;
    private double requestMemory = Double.NaN;
    private double maxWallMinutes = Double.NaN;

    private JobAd() {}

    static JobAd parse(byte[] json) throws IOException {
        JobAd ad = new JobAd();
        try (JsonParser parser = JSON.createParser(json)) {
            if (parser.nextToken() != JsonToken.START_OBJECT) {
                throw new JsonParseException(parser, "a job ad must be an object");
            }
            for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
                parser.nextToken();
                ad.read(name, parser);
                parser.skipChildren();
            }
        }
        return ad;
    }

    /** Jackson decodes a value only when asked, so one that is not named here is just skipped. */
    private void read(String name, JsonParser parser) throws IOException {
        switch (name) {
            case "GlobalJobId" -> jobId = text(parser);
            case "WMAgent_SubTaskName" -> wmagentTask = text(parser);
            case "CRAB_ReqName" -> crabTask = text(parser);
            case "JobStatus" -> status = number(parser);
            case "ExitCode" -> exitCode = number(parser);
            case "CompletionDate" -> completionDate = number(parser);
            case "JobCurrentStartDate" -> startDate = number(parser);
            case "LastRemoteWallClockTime" -> wallSeconds = number(parser);
            case "RemoteUserCpu" -> userCpu = number(parser);
            case "RemoteSysCpu" -> systemCpu = number(parser);
            case "ResidentSetSize_RAW" -> residentKib = number(parser);
            case "CpusProvisioned" -> cpusProvisioned = number(parser);
            case "RequestCpus" -> requestCpus = number(parser);
            case "RequestMemory" -> requestMemory = number(parser);
            case "MaxWallTimeMins" -> maxWallMinutes = number(parser);
            case "Owner" -> owner = text(parser);
            case "AcctGroup" -> group = text(parser);
            case "DiskUsage_RAW" -> diskKib = number(parser);
            case "RequestDisk" -> requestDiskKib = number(parser);
            case "TransferInputSizeMB" -> inputMb = number(parser);
            default -> { }
        }
    }

    private static String text(JsonParser parser) throws IOException {
        return parser.hasToken(JsonToken.VALUE_STRING) ? parser.getText() : null;
    }

    /** A request may be a ClassAd expression, which arrives as a string. */
    private static double number(JsonParser parser) throws IOException {
        return parser.currentToken().isNumeric() ? parser.getDoubleValue() : Double.NaN;
    }

    boolean isFinishedJobOfATask() {
        return (status == COMPLETED || status == REMOVED)
                && jobId != null
                && (wmagentTask != null || crabTask != null);
    }

    String taskKey() {
        return wmagentTask != null ? "wmagent/" + wmagentTask : "crab/" + crabTask;
    }

    Observation observation() {
        return new Observation(
                jobId,
                status == COMPLETED && exitCode == 0,
                (long) completionDate,
                whole(either(wallSeconds, completionDate - startDate)),
                whole(userCpu + either(systemCpu, 0)),
                whole(residentKib / 1024),
                whole(either(cpusProvisioned, requestCpus)),
                whole(requestMemory),
                whole(maxWallMinutes),
                whole(diskKib / 1024),
                whole(requestDiskKib / 1024),
                whole(inputMb),
                owner + "/" + group);
    }

    private static double either(double preferred, double fallback) {
        return Double.isNaN(preferred) ? fallback : preferred;
    }

    private static int whole(double value) {
        return value >= 0 ? (int) Math.ceil(value) : Observation.UNKNOWN;
    }
}
