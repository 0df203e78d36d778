# The model in jags.R, on the long form of participant rows.
# uses: jags, participants
