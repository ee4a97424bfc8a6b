package io.p2pcomm.internal.kit.run;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Narrows the kit to what the command line names: a step by its name or number, or a part as STEP/PART. */
public final class StepChoice {
    private StepChoice() {}

    /** Returns the chosen parts in the kit's own order, or all steps if there are no names. */
    public static List<KitStep> of(List<KitStep> steps, List<String> names) {
        if (names.isEmpty()) {
            return steps;
        }
        Set<String> unknown = new HashSet<>(names);
        List<KitStep> chosen = new ArrayList<>();
        for (KitStep step : steps) {
            String number = Integer.toString(steps.indexOf(step) + 1);
            List<KitStep.Part> parts = new ArrayList<>();
            for (KitStep.Part part : step.parts()) {
                List<String> spellings = List.of(step.name(), number, step.name() + "/" + part.name());
                spellings.forEach(unknown::remove);
                if (spellings.stream().anyMatch(names::contains)) {
                    parts.add(part);
                }
            }
            if (!parts.isEmpty()) {
                chosen.add(new KitStep(step.name(), step.title(), step.deadline(), parts));
            }
        }
        if (!unknown.isEmpty()) {
            throw new IllegalArgumentException("there is no step or part " + String.join(", ", unknown));
        }
        return chosen;
    }
}
