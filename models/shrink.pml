/*
 * The rule by which one side goes on in shrink(), as Agreement and FailureDetector have it.
 *
 * A set of ranks is a byte with a bit for each. At any moment a rank may stop hearing any other, whether the network was cut,
 * a connection was reset or the peer was only slow. A rank may die, and a witness may say so to anybody at any later time.
 * Ranks shrink again and again. A group works once all of its members have taken it up.
 *
 * The claim: each group that works lies within the one that worked before it. So two sides never both go on, at the same time
 * or one after the other.
 *
 * holds: -DRANKS=3 -DDEATHS=2
 * holds: -DRANKS=4 -DDEATHS=1
 * fails: -DRANKS=3 -DDEATHS=1 -DFORGET_VOTES
 * fails: -DRANKS=2 -DDEATHS=0 -DANY_HALF
 * fails: -DRANKS=2 -DDEATHS=0 -DSILENCE_IS_DEATH
 */

#define EVERYBODY ((1 << RANKS) - 1)
#define BIT(rank) (1 << (rank))
#define HAS(set, rank) (((set) & BIT(rank)) != 0)
#define COUNT(set) (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1) + ((set) >> 3 & 1))
#define LOWEST(set) ((set) & -(set))

#ifdef ANY_HALF
#define WINS_TIE(side, of) true
#else
#define WINS_TIE(side, of) (((side) & LOWEST(of)) != 0)
#endif
#define IS_MAJORITY(side, of) (2 * COUNT(side) > COUNT(of) || (2 * COUNT(side) == COUNT(of) && WINS_TIE(side, of)))

#ifdef FORGET_VOTES
#define END_COUNTS(ended, hearer) true
#else
#define END_COUNTS(ended, hearer) (!HAS(leftOut[ended], hearer))
#endif

/* Each rank's group, and its latest vote there: who is alive, and who is known to have ended. */
byte group[RANKS] = EVERYBODY;
byte alive[RANKS] = EVERYBODY;
byte gone[RANKS];

/* Whom a rank's votes have left out, in any group. Its witnesses are told before the vote is cast. */
byte leftOut[RANKS];

byte dead;
byte working = EVERYBODY;

/* A rank neither listens nor speaks to one that it has voted without. */
#define HEARS(rank, peer) (HAS(alive[rank], peer) && HAS(alive[peer], rank))
#define VOTES_ALIKE(rank, peer) \
  (!HAS(alive[rank], peer) || (group[peer] == group[rank] && alive[peer] == alive[rank] && gone[peer] == gone[rank]))

/* With fewer than four ranks the index wraps, and a term is repeated. */
#define ALL_VOTE_ALIKE(rank) \
  (VOTES_ALIKE(rank, 0) && VOTES_ALIKE(rank, 1) && VOTES_ALIKE(rank, 2 % RANKS) && VOTES_ALIKE(rank, 3 % RANKS))
#define TOOK_UP(side, peer) (!HAS(side, peer) || group[peer] == (side))
#define ALL_TOOK_UP(side) (TOOK_UP(side, 0) && TOOK_UP(side, 1) && TOOK_UP(side, 2 % RANKS) && TOOK_UP(side, 3 % RANKS))

inline vote(stillAlive, nowGone) {
  gone[me] = (gone[me] | (nowGone)) & group[me];
  alive[me] = alive[me] & (stillAlive) & ~gone[me];
  leftOut[me] = leftOut[me] | (group[me] & ~alive[me] & ~gone[me])
}

inline takeUp(side) {
  group[me] = side;
  alive[me] = alive[me] & group[me];
  gone[me] = 0;
  if
  :: ALL_TOOK_UP(group[me]) ->
       assert((group[me] & ~working) == 0);
       working = group[me]
  :: else
  fi
}

/* What one rank does about one peer. The pair of a rank with itself has the steps that need no peer. */
active [RANKS * RANKS] proctype pair() {
  byte me = _pid / RANKS;
  byte peer = _pid % RANKS;
end:
  do
  :: d_step { /* It loses touch with the peer. */
       !HAS(dead, me) && peer != me && HAS(alive[me], peer) ->
#ifdef SILENCE_IS_DEATH
       vote(~BIT(peer), BIT(peer))
#else
       vote(~BIT(peer), 0)
#endif
     }
  :: d_step { /* A witness, or the peer itself, says that the peer has ended. */
       !HAS(dead, me) && HAS(dead & group[me] & ~gone[me], peer) && END_COUNTS(peer, me) ->
       vote(EVERYBODY, BIT(peer))
     }
  :: d_step { /* It takes in the peer's vote, which may be the last that the peer cast before it died. */
       !HAS(dead, me) && peer != me && HEARS(me, peer) && group[peer] == group[me] ->
       vote(alive[peer], gone[peer])
     }
  :: d_step { /* It adopts the peer's decision. */
       !HAS(dead, me) && HEARS(me, peer) && group[peer] != group[me] && (group[peer] & ~group[me]) == 0 ->
       takeUp(group[peer])
     }
  :: d_step { /* It decides. */
       !HAS(dead, me) && peer == me && alive[me] != group[me] && ALL_VOTE_ALIKE(me) &&
           IS_MAJORITY(alive[me], group[me] & ~gone[me]) ->
       takeUp(alive[me])
     }
  :: d_step { /* It dies. */
       !HAS(dead, me) && peer == me && COUNT(dead) < DEATHS ->
       dead = dead | BIT(me)
     }
  od
}
