import java.util.List;
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topics that name certain settings, without saying which, as a managed Kafka may. */
public class ManagedPolicy implements CreateTopicPolicy {
    private static final List<String> FIXED =
        List.of("segment.ms", "segment.bytes", "min.cleanable.dirty.ratio", "unclean.leader.election.enable");

    public void validate(RequestMetadata request) {
        if (!request.topic().startsWith("__") && FIXED.stream().anyMatch(request.configs()::containsKey)) {
            throw new PolicyViolationException("This plan does not allow that configuration.");
        }
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
