/* The optimizers' loops for one type, NUMBER. TYPED(name) gives each its name.
 *
 * A body sees the scalars under the names that follow its own, the gradient's element as `g`, and
 * the elements of the variable and its slots as VAR(0), VAR(1) and so on. */

STEP(gradient_descent, (rate), { VAR(0) -= g * rate; })

STEP(momentum, (rate, momentum), {
  NUMBER sum = VAR(1) = VAR(1) * momentum + g;
  VAR(0) -= flag ? g * rate + sum * momentum * rate : sum * rate;
})

STEP(keras_momentum, (rate, momentum), {
  NUMBER velocity = VAR(1) = VAR(1) * momentum - g * rate;
  VAR(0) += flag ? velocity * momentum - g * rate : velocity;
})

STEP(adam, (beta1_power, beta2_power, rate, beta1, beta2, epsilon), {
  NUMBER alpha = rate * sqrt(1 - beta2_power) / (1 - beta1_power);
  NUMBER m = VAR(1) += (g - VAR(1)) * (1 - beta1);
  NUMBER v = VAR(2) += (g * g - VAR(2)) * (1 - beta2);
  VAR(0) -= (flag ? g * (1 - beta1) + beta1 * m : m) * alpha / (sqrt(v) + epsilon);
})

STEP(rms_prop, (rate, rho, momentum, epsilon), {
  NUMBER square = VAR(1) += (g * g - VAR(1)) * (1 - rho);
  NUMBER velocity = VAR(2) = VAR(2) * momentum + g * rate / sqrt(square + epsilon);
  VAR(0) -= velocity;
})

STEP(centered_rms_prop, (rate, rho, momentum, epsilon), {
  NUMBER square = VAR(2) += (g * g - VAR(2)) * (1 - rho);
  NUMBER mean = VAR(1) += (g - VAR(1)) * (1 - rho);
  NUMBER velocity = VAR(3) = VAR(3) * momentum + g * rate / sqrt(square - mean * mean + epsilon);
  VAR(0) -= velocity;
})

STEP(adagrad, (rate), {
  NUMBER sum = VAR(1) = flag ? VAR(1) + g * g : VAR(1);
  VAR(0) -= g * rate / sqrt(sum);
})

STEP(adagrad_v2, (rate, epsilon), {
  NUMBER sum = VAR(1) = flag ? VAR(1) + g * g : VAR(1);
  VAR(0) -= g * rate / (sqrt(sum) + epsilon);
})

STEP(adadelta, (rate, rho, epsilon), {
  NUMBER square = VAR(1) = VAR(1) * rho + g * g * (1 - rho);
  NUMBER update = sqrt(VAR(2) + epsilon) / sqrt(square + epsilon) * g;
  VAR(0) -= update * rate;
  VAR(2) = VAR(2) * rho + update * update * (1 - rho);
})

#if IS_REAL
STEP(amsgrad, (beta1_power, beta2_power, rate, beta1, beta2, epsilon), {
  NUMBER alpha = rate * sqrt(1 - beta2_power) / (1 - beta1_power);
  NUMBER m = VAR(1) += (g - VAR(1)) * (1 - beta1);
  NUMBER v = VAR(2) += (g * g - VAR(2)) * (1 - beta2);
  NUMBER most = VAR(3) = VAR(3) >= v ? VAR(3) : v;
  VAR(0) -= m * alpha / (sqrt(most) + epsilon);
})

STEP(adamax, (beta1_power, rate, beta1, beta2, epsilon), {
  NUMBER m = VAR(1) += (g - VAR(1)) * (1 - beta1);
  NUMBER most = VAR(2) = beta2 * VAR(2) >= fabs(g) ? beta2 * VAR(2) : fabs(g);
  VAR(0) -= rate / (1 - beta1_power) * (m / (most + epsilon));
})

/* With the flag, the slot `linear` is kept multiplied by the rate, which may then be 0. */
STEP(ftrl_v2, (rate, l1, l2, shrinkage, rate_power), {
  NUMBER scale = flag ? rate : 1, divisor = flag ? 1 : rate;
  NUMBER before = pow(VAR(1), -rate_power), after = pow(VAR(1) += g * g, -rate_power);
  NUMBER linear = VAR(2) +=
      (g + 2 * shrinkage * VAR(0)) * scale - (after - before) / divisor * VAR(0);
  VAR(0) = fabs(linear) <= l1 * scale
               ? 0
               : (copysign(l1 * scale, linear) - linear) / (after / divisor + 2 * l2 * scale);
})

static void TYPED(ftrl)(const optimizer_run *given) {
  optimizer_run run = *given;
  run.scalars[4] = run.scalars[3];
  run.scalars[3] = NULL; /* no shrinkage */
  TYPED(ftrl_v2)(&run);
}
#endif

#undef NUMBER
#undef TYPED
#undef TUNING
#undef IS_REAL
