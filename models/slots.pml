/*
 * The rings of slots of one communicator, as SlotRunner, ShortCollectives and SlotRings use them, with fewer cells and buffers.
 *
 * All ranks make the same calls, which are any series of the kinds below. Each access to a ring is a step of its own, so a reader may be
 * frozen between seeing a flag and reading its payload for as long as the others can run. A rank that waits sleeps until it is
 * woken, with no timeout. A lender may give up at any moment and reuse its buffer.
 *
 * The claims: whatever a rank accepts was written for that step, and no rank waits for ever.
 *
 * holds: -DRANKS=2 -DCALLS=4
 * holds: -DRANKS=3 -DCALLS=2
 * fails: -DRANKS=2 -DCALLS=4 -DIGNORE_READERS
 * fails: -DRANKS=2 -DCALLS=1 -DNO_FENCE_BEFORE_WAKING
 * fails: -DRANKS=2 -DCALLS=1 -DNO_LOOK_BEFORE_SLEEPING
 * fails: -DRANKS=2 -DCALLS=1 -DTRUST_LOANS
 * fails: -DRANKS=2 -DCALLS=3 -DALL_CONSUME_QUIETLY
 */

#define CELLS 3
#define BUFFERS 2
#define AHEAD 2
#define LONG_STEPS 3

/*
 * A short call fits a cell, and a medium one a single buffer. An eager call has a root, and waits for nobody else. In a lent one,
 * rank 0's data is read in place.
 */
mtype = { SHORT, MEDIUM_FROM_0, EAGER_FROM_0, EAGER_FROM_1, LONG, LONG_FROM_0, LENT };
mtype calls[CALLS];
byte ended[CALLS];

byte flags[RANKS * CELLS], cells[RANKS * CELLS], buffers[RANKS * BUFFERS], consumed[RANKS];
bool asleep[RANKS], woken[RANKS];
byte loan;
bool withdrawn;

#define KIND calls[call]
#define IN_CALL (call < CALLS && KIND != 0 && !withdrawn)
#define IS_EAGER (KIND == EAGER_FROM_0 || KIND == EAGER_FROM_1)
#define IS_LONG (KIND == LONG || KIND == LONG_FROM_0)
#define IS_STRAIGHT (KIND == SHORT || KIND == MEDIUM_FROM_0)
#define IN_BUFFER (IS_LONG || KIND == MEDIUM_FROM_0)
#define STEPS (IS_LONG -> LONG_STEPS : 1)
#define WRITES(rank) (KIND == SHORT || KIND == LONG || (rank) == (KIND == EAGER_FROM_1 -> 1 : 0))

#define CELL(rank, step) (rank) * CELLS + (step) % CELLS
#define BUFFER(rank, step) (rank) * BUFFERS + (step) % BUFFERS
#define LAST (RANKS - 1)
#define POSTED(rank, step) (flags[CELL(rank, step)] == (step))
#define ALL_POSTED(step) (POSTED(0, step) && POSTED(1, step) && POSTED(LAST, step))
#define ALL_CONSUMED(step) (consumed[0] >= (step) && consumed[1] >= (step) && consumed[LAST] >= (step))

#ifdef IGNORE_READERS
#define HAS_ROOM true
#else
#define REPLACED (first + written - (IN_BUFFER -> BUFFERS : CELLS))
#define HAS_ROOM (REPLACED <= inferred || ALL_CONSUMED(REPLACED))
#endif

/* The rules of SlotRunner.advance. Only the first step is posted, and awaited, by ranks that have no data. */
#define POSTS (written == 0 || WRITES(me))
#define CAN_WRITE (written < STEPS && written < read + AHEAD && (!POSTS || HAS_ROOM))
#define HEARD(rank) (rank == me || POSTED(rank, first + read) || (!WRITES(rank) && (IS_EAGER || read > 0)))
#define CAN_READ (read < written && HEARD(0) && HEARD(1) && HEARD(LAST) && (IS_EAGER || consumed[me] == first + read - 1))
#define CAN_END (read == STEPS && (KIND != LENT || me != 0 || ALL_CONSUMED(first)))
#define CAN_COMPARE (consumed[me] + 1 < first && ALL_POSTED(consumed[me] + 1))
#define CAN_GO_ON (CAN_WRITE || CAN_READ || CAN_END || CAN_COMPARE || withdrawn)

inline wake_sleepers() {
  d_step {
    for (member : 0 .. LAST) {
      if
      :: news && member != me && asleep[member] -> asleep[member] = false; woken[member] = true
      :: else
      fi
    }
    member = 0;
    news = false
  }
}

inline write_step() {
  d_step {
    if
    :: WRITES(me) && IN_BUFFER -> buffers[BUFFER(me, first + written)] = first + written
    :: WRITES(me) && KIND == LENT -> loan = first
    :: WRITES(me) && !IN_BUFFER && KIND != LENT -> cells[CELL(me, first + written)] = first + written
    :: else
    fi
  }
#ifdef NO_FENCE_BEFORE_WAKING
  /* With no fence, the load of a sleeper's flag may pass the store before it. */
  news = true;
  wake_sleepers();
#endif
  d_step {
    if
    :: POSTS ->
      flags[CELL(me, first + written)] = first + written;
#ifndef NO_FENCE_BEFORE_WAKING
      news = true
#endif
    :: else
    fi;
    written++
  }
}

inline read_step() {
  /* The straight path looks for sleepers once, after it has posted, and then consumes without waking anybody. */
  if
  :: IS_STRAIGHT -> wake_sleepers()
  :: else
  fi;
  d_step {
    for (member : 0 .. LAST) {
      if
      :: member != me && WRITES(member) && KIND == LENT ->
#ifdef TRUST_LOANS
        assert(loan == first)
#else
        assert(loan == first || withdrawn)
#endif
      :: member != me && WRITES(member) && KIND != LENT ->
        assert((IN_BUFFER -> buffers[BUFFER(member, first + read)] : cells[CELL(member, first + read)]) == first + read)
      :: else
      fi
    }
    member = 0;
    if
    :: IS_EAGER
    :: else ->
      consumed[me] = first + read;
#ifndef ALL_CONSUME_QUIETLY
      news = news || !IS_STRAIGHT;
#endif
      /* Every rank has posted this call, and so has finished the last one that was not eager. */
      inferred = last_non_eager
    fi;
    read++
  }
}

inline sleep() {
  wake_sleepers();
  asleep[me] = true;
  if
#ifdef NO_LOOK_BEFORE_SLEEPING
  :: woken[me] || withdrawn
#else
  :: CAN_GO_ON
  :: else -> woken[me] || withdrawn
#endif
  fi;
  d_step { asleep[me] = false; woken[me] = false }
}

active [RANKS] proctype rank() {
  byte me = _pid, call, first = 1, written, read, member, inferred, last_non_eager;
  bool news;
  do
  :: call == CALLS || withdrawn -> break
  /* The first rank to get to a call chooses its kind. */
  :: atomic {
      call < CALLS && KIND == 0 ->
      if
      :: KIND = SHORT
      :: KIND = MEDIUM_FROM_0
      :: KIND = EAGER_FROM_0
      :: KIND = EAGER_FROM_1
      :: KIND = LONG
      :: KIND = LONG_FROM_0
      :: KIND = LENT
      fi
    }
  :: IN_CALL && CAN_WRITE -> write_step()
  :: IN_CALL && !CAN_WRITE && CAN_READ -> read_step()
  :: d_step {
      IN_CALL && CAN_END;
      first = first + STEPS;
      last_non_eager = (IS_EAGER -> last_non_eager : first - 1);
      written = 0;
      read = 0;
      /* Forgetting a call that all have ended lets the search merge states. */
      ended[call]++;
      KIND = (ended[call] == RANKS -> SHORT : KIND);
      call++
    }
    wake_sleepers()
  :: d_step { IN_CALL && CAN_COMPARE; consumed[me]++; news = true }
  :: IN_CALL && KIND == LENT && me == 0 && written > 0 -> withdrawn = true; loan = 0
  :: IN_CALL && !CAN_GO_ON -> sleep()
  od;
  /* The rank's ticks go on comparing its eager calls. */
  do
  :: d_step { CAN_COMPARE; consumed[me]++; news = true } wake_sleepers()
  :: consumed[me] + 1 == first || withdrawn -> break
  od
}
